"""What `doctor` and `status` say of the running sidecar's past, whichever release that is."""

import json

import pytest

from sidecar.commands.doctor import render
from sidecar.commands.doctor.findings import Diagnosis
from sidecar.commands.doctor.history import recent_past
from sidecar.commands.running.discovery import Running
from tests.support import peers
from tests.support.processes import run_command

STARTED = "2026-01-02T03:04:00.000Z"
START_LINE = f"{STARTED} sidecar started: nothing earlier is known"
CHANGE = {"time": "2026-01-02T03:04:05.678Z", "check": "grpc", "reason": "timeout", "detail": "x"}
CHANGE_LINE = "2026-01-02T03:04:05.678Z grpc timeout: x"


@pytest.mark.parametrize(
    ("body", "started", "lines"),
    [
        ({"started": STARTED, "changes": [CHANGE]}, STARTED, [START_LINE, CHANGE_LINE]),
        ({"started": STARTED, "changes": []}, STARTED, [START_LINE]),
        (
            {"started": STARTED, "changes": [CHANGE] * 13},
            STARTED,
            [START_LINE, "... 3 more, which status --history shows", *[CHANGE_LINE] * 10],
        ),
        ({"changes": [CHANGE]}, None, [CHANGE_LINE]),
        ({"probe": "liveness", "ok": True}, None, []),
    ],
    ids=["today's", "no check has run", "many changes", "0.2.0", "a route at /history"],
)
def test_doctor_shows_the_start_if_the_sidecar_gives_it(scripted, body, started, lines):
    sidecar = scripted(peers.http_reply(peers.http_response(200, json.dumps(body).encode())))
    diagnosis = Diagnosis("", (), (), (), recent_past(Running(1, sidecar.address, tls=False)))
    text = render.as_text(diagnosis, colour=False)
    assert [line.strip() for line in text.splitlines() if line.startswith("  ")] == lines
    assert json.loads(render.as_json(diagnosis))["started"] == started


def test_status_prints_the_history_of_an_older_sidecar(scripted):
    sidecar = scripted(peers.http_reply(peers.http_response(200, f"{CHANGE_LINE}\n".encode())))
    done = run_command("status", "--history", "--listen", sidecar.port)
    assert (done.returncode, done.stdout) == (0, f"{CHANGE_LINE}\n")
