"""What `doctor` says of the running sidecar's past."""

import json

import pytest

from sidecar.commands.doctor import render
from sidecar.commands.doctor.findings import Diagnosis
from sidecar.commands.doctor.history import recent_past
from sidecar.commands.running.discovery import Running
from tests.support import peers

STARTED = "2026-01-02T03:04:00.000Z"
START_LINE = f"The sidecar started at {STARTED}. Nothing earlier is known."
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
        ({"probe": "liveness", "ok": True}, None, []),
    ],
    ids=["one change", "no check has run", "many changes", "a route at /history"],
)
def test_doctor_shows_the_start_if_the_sidecar_gives_it(scripted, body, started, lines):
    body = body | {"warnings": []}
    sidecar = scripted(peers.http_reply(peers.http_response(200, json.dumps(body).encode())))
    diagnosis = Diagnosis("", (), (), (), recent_past(Running(1, sidecar.address, tls=False)))
    text = render.as_text(diagnosis, colour=False)
    assert [line.strip() for line in text.splitlines() if line.startswith("  ")] == lines
    assert json.loads(render.as_json(diagnosis))["started"] == started
