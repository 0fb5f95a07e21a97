"""The first half of docs/getting-started.md, from a new clone, with the output that it shows."""

import subprocess

import pytest

from tests.support import documented, transcript
from tests.support.namespaces import as_pid_1
from tests.support.processes import ROOT, clean_environment
from tests.support.programs import program


@pytest.mark.timeout(600)
def test_an_app_is_broken_and_mended(tmp_path):
    def steps(heading):
        return transcript.steps(documented.section("docs/getting-started.md", heading))

    subprocess.run(["git", "clone", "--quiet", ROOT, tmp_path], check=True)
    options = {"cwd": tmp_path, "env": clean_environment()}
    transcript.follow(steps("Install"), **options)

    # In a network of its own, the ports that the page names are free.
    set_up = [(f"{program('ip')} link set lo up && . .venv/bin/activate", [])]
    transcript.follow(set_up + steps("On your machine"), prefix=[*as_pid_1(), "--net"], **options)
