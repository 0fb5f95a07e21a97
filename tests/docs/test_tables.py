"""Holds the docs' tables and examples to the code."""

import re
import sys

import pytest
from prometheus_client.parser import text_string_to_metric_families

from sidecar.core.policy import RULES, passes
from sidecar.core.vocabulary import Level, Probe, Reason
from sidecar.listener import gate, proxy_protocol
from sidecar.server import protocol
from sidecar.settings import checks, file, kinds
from tests.support.docs import code_blocks, table
from tests.support.processes import free_port
from tests.support.settings import load
from tests.support.sidecar import fetch


def names(cell):
    return re.findall(r"`([^`]+)`", cell)


def test_the_reasons_table():
    documented = {
        names(reason)[0]: (set(names(levels)), fails == "yes")
        for reason, _, levels, fails in table("probes.md", "Reason")
    }
    assert documented == RULES
    assert set(documented) == set(Reason)


@pytest.mark.parametrize("row", table("../README.md", "The app"), ids=lambda row: row[1])
def test_the_readmes_table(row):
    _, reasons, *statuses, _ = row
    requires = load().checks[0].requires
    assert names(reasons)
    for reason in map(Reason, names(reasons)):
        expected = ["200" if passes(each, requires[each], reason) else "503" for each in Probe]
        assert statuses == expected, reason


def test_the_levels_table():
    assert [names(row[0])[0] for row in table("probes.md", "Level")] == list(Level)


def test_the_metrics_table(serve, ca):
    scraped = text_string_to_metric_families(serve(*ca.client_flags()).get("/metrics").text)
    suffixes = {"counter": "_total"}
    real = {
        family.name + suffixes.get(family.type, ""): set(family.samples[0].labels) - {"le"}
        for family in scraped
        if not family.name.startswith("process_")
    }
    rows = table("monitoring.md", "Metric")
    assert {names(name)[0]: set(names(labels)) for name, labels, _ in rows} == real


def test_the_limits_tables():
    rows = table("limits.md", "Limit")
    numbers = [int(re.match(r"[\d,]+", row[1])[0].replace(",", "")) for row in rows]
    limits = load().limits
    assert numbers[:3] == [file.MAX_BYTES >> 20, file.MAX_NODES, checks.MAX_CHECKS]
    assert numbers[6:] == [
        *(limits.max_connections, limits.header_timeout, limits.idle_timeout),
        *(protocol.MAX_LINE, protocol.MAX_HEAD, protocol.MAX_HEADERS, protocol.MAX_BODY),
        *(proxy_protocol.MAX_HEADER, gate.MAX_LARGE),
    ]


def test_the_checks_example(config_file):
    config = load("--config", config_file(code_blocks("checks.md", "yaml")[0]))
    assert [str(check.kind).split()[0] for check in config.checks] == list(kinds.KINDS)


def test_the_api_example(spawn):
    port = free_port()
    code = code_blocks("python-api.md", "python")[0].replace("50051", str(free_port()))
    app = spawn(
        sys.executable,
        "-c",
        code.replace(":8099", f"127.0.0.1:{port}"),
        env={"SIDECAR_TIMEOUT": "10"},
    )
    app.wait_log("ready: True")
    assert fetch(port, "/readyz").status == 200
