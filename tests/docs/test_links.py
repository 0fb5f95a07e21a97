"""Every link leads somewhere, and so does every page that a message or a comment names."""

import re

import pytest

from tests.support.processes import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
SOURCES = [
    path
    for folder in ("sidecar", "charts", "examples", "tools")
    for path in (ROOT / folder).rglob("*")
    if path.suffix in (".py", ".tpl", ".yaml", ".json", ".txt")
]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def resolves(path, anchor):
    if not path.exists() or not anchor:
        return path.exists()
    headings = re.findall(r"^#+ (.*)", prose(path).lower(), re.M)
    return anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_of_a_page(page):
    links = re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(page))
    broken = [
        f"{target}#{anchor}"
        for target, anchor in links
        if not resolves(page.parent / target if target else page, anchor)
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    unlisted = [page.name for page in PAGES if f"({page.relative_to(ROOT)})" not in readme]
    assert unlisted == ["README.md"]


def test_the_pages_that_the_code_and_the_charts_name():
    named = {
        found
        for path in SOURCES
        for found in re.findall(r"(?<![\w/])(docs/[\w-]+\.md)(?:#([\w-]+))?", path.read_text())
    }
    assert named
    assert [each for each in named if not resolves(ROOT / each[0], each[1])] == []
