"""Rows of URL, status and body."""

import re
import signal
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.app import App
from tests.support.doctor import doctor
from tests.support.processes import run_command
from tests.support.sidecar import Sidecar

ORDERS = "[-]shop.Orders failed: not_serving (the app answered NOT_SERVING)\n"
FAILED = f"[+]grpc ok\n{ORDERS}readyz check failed\n"
NOTHING_LEFT = "exclude leaves no check to ask\n"
NO_CHECK = "this probe has no such check; ?verbose lists them\n"
NOT_FOUND = "not found; try /healthz, /readyz or /startupz\n"

ROWS = [
    ("/healthz", 200, "ok"),
    ("/livez", 200, "ok"),
    ("/healthz/", 200, "ok"),
    ("/healthz?verbose", 200, "[+]grpc ok\n[+]shop.Orders ok\nhealthz check passed\n"),
    ("/healthz?verbose=false", 200, "ok"),
    ("/readyz", 503, FAILED),
    ("/", 503, FAILED),
    ("/readyz/?cachebuster=1", 503, FAILED),
    ("http://elsewhere/readyz", 503, FAILED),
    ("/startupz", 200, "ok"),
    ("/startupz?verbose", 200, "[+]a/b c ok\nstartupz check passed\n"),
    ("/startupz/a/b%20c", 200, "ok"),
    ("/readyz/grpc", 200, "ok"),
    ("/readyz/grpc/", 200, "ok"),
    ("/readyz/shop.Orders", 503, f"{ORDERS}readyz check failed\n"),
    ("/readyz/grpc,shop.Orders", 503, FAILED),
    ("/readyz?service=grpc", 200, "ok"),
    ("/readyz?service=", 200, "ok"),
    ("/?serviceName=shop.Orders", 503, f"{ORDERS}readyz check failed\n"),
    ("/readyz?exclude=shop.Orders", 200, "ok"),
    ("/readyz?exclude=zzz", 503, FAILED),
    ("/readyz?exclude=shop.Orders&exclude=grpc", 400, NOTHING_LEFT),
    ("/readyz/grpc?exclude=grpc", 400, NOTHING_LEFT),
    ("/readyz/zzz", 404, NO_CHECK),
    ("/readyz?service=zzz", 404, NO_CHECK),
    ("/readyz?serviceName=zzz", 404, NO_CHECK),
    ("/startupz/grpc", 404, NO_CHECK),
    ("/health", 503, FAILED),
    ("/health/grpc", 200, "ok"),
    ("/api/v1/up/", 200, "ok"),
    ("/only", 200, "ok"),
    ("/ping", 200, "ok"),
    ("/ping/", 200, "ok"),
    ("/zzz", 404, NOT_FOUND),
    ("/grpc", 404, NOT_FOUND),
    ("/readyzzz", 404, NOT_FOUND),
    ("//readyz", 404, NO_CHECK),
    ("/ping/zzz", 404, NOT_FOUND),
    ("/%ff%00zzz?%ff=zzz", 404, NOT_FOUND),
]


@pytest.fixture(scope="module")
def sidecar(tmp_path_factory):
    logs = tmp_path_factory.mktemp("routes")
    app = App(logs / "app.log")
    app.set("shop.Orders", status="NOT_SERVING")
    app.set("a/b c")
    arguments = [
        *("--target", app.start().address, "--timeout=10s"),
        *('--service="",shop.Orders', "--startup-service=a/b c"),
        "--route=/health=readiness,api/v1/up=liveness,/only=readiness/grpc",
    ]
    sidecar = Sidecar(arguments, logs / "sidecar.log")
    try:
        yield sidecar.wait_listening()
    finally:
        sidecar.kill()
        app.kill()


@pytest.mark.parametrize(("url", "status", "body"), ROWS, ids=[row[0] for row in ROWS])
def test_row(sidecar, url, status, body):
    response = sidecar.get(url)
    assert (response.status, response.text) == (status, body)
    assert "zzz" not in response.text
    assert response.headers["Content-Length"] == str(len(response.text))
    assert response.headers["Cache-Control"] == "no-store"
    assert response.headers["X-Content-Type-Options"] == "nosniff"
    assert sidecar.get(url, method="OPTIONS").status == status
    head, _, rest = sidecar.exchange(f"HEAD {url} HTTP/1.0\r\n\r\n".encode()).partition(b"\r\n\r\n")
    assert (int(head.split()[1]), rest) == (status, b"")
    assert f"Content-Length: {len(response.text)}\r\n".encode() in head


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE", "PATCH", "TRACE"])
def test_other_methods(sidecar, method):
    for path in ("/readyz", "/ping", "/metrics"):
        response = sidecar.get(path, method=method, body=b"x" * 1000)
        assert (response.status, response.headers["Allow"]) == (405, "GET, HEAD, OPTIONS")
    assert sidecar.get("/drain", method=method).status == 404


@pytest.mark.parametrize(
    ("query", "accept", "is_json"),
    [
        ("?format=json", "text/html", True),
        ("", "application/json", True),
        ("", "text/plain, Application/JSON;q=0.9, */*", True),
        ("", "application/json; q=0, */*", False),
        ("", "application/json-seq", False),
        ("", "*/*", False),
        ("?format=text", "application/json", False),
    ],
)
def test_choosing_json(sidecar, query, accept, is_json):
    response = sidecar.get(f"/readyz{query}", headers={"Accept": accept})
    assert (response.status, response.headers["Content-Type"] == "application/json") == (
        503,
        is_json,
    )


def test_the_json_body(sidecar):
    body = sidecar.get("/readyz?format=json").json
    assert all(check.pop("age_seconds") >= 0 for check in body["checks"])
    assert body == {
        "probe": "readiness",
        "ok": False,
        "checks": [
            {"name": "grpc", "ok": True, "reason": "serving", "detail": "the app answered SERVING"},
            {
                "name": "shop.Orders",
                "ok": False,
                "reason": "not_serving",
                "detail": "the app answered NOT_SERVING",
            },
        ],
    }


def test_requiring_none_asks_nothing(app, bridge):
    sidecar = bridge(app, "--liveness-require", "none")
    assert sidecar.get("/healthz?format=json").json == {
        "probe": "liveness",
        "ok": True,
        "checks": [],
    }
    assert (sidecar.get("/healthz/grpc").status, app.count) == (200, 0)


def test_draining_fails_every_readiness_route_without_asking_the_app(app, bridge):
    sidecar = bridge(app, "--route", "/health=readiness")
    sidecar.signal(signal.SIGUSR1)
    sidecar.wait_log("draining")
    for url in ("/", "/readyz", "/readyz/grpc", "/health", "/readyz?exclude=grpc&exclude=sidecar"):
        response = sidecar.get(url)
        assert (response.status, "failed: draining" in response.text) == (503, True), url
    assert (app.count, sidecar.statuses()) == (0, (200, 503, 200))
    sidecar.signal(signal.SIGUSR2)
    sidecar.wait_reason("serving")


def test_history_has_the_start_the_last_hundred_changes_and_none_of_the_apps_text(app, bridge):
    before = datetime.now(UTC) - timedelta(milliseconds=1)
    sidecar = bridge(app)
    started = sidecar.get("/history?format=json").json["started"]
    assert before <= datetime.fromisoformat(started) <= datetime.now(UTC)
    start = f"The sidecar started at {started}. Nothing earlier is known."
    assert (sidecar.get("/history").text, app.count) == (f"{start}\nNo check has run yet.\n", 0)
    for _ in range(51):
        for behaviour in ({}, {"error": "INTERNAL", "message": "zzz"}):
            app.set(**behaviour)
            sidecar.statuses()
    changes = sidecar.get("/history?format=json").json["changes"]
    assert [each["reason"] for each in changes] == ["serving", "rpc_error"] * 50
    assert changes == sorted(changes, key=lambda each: each["time"])
    when = changes[-1].pop("time")
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", when)
    detail = "the app answered with the error INTERNAL"
    assert changes[-1] == {"check": "grpc", "reason": "rpc_error", "detail": detail}
    done = run_command("status", "--history", "--listen", sidecar.port)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (
        0,
        f"{when} grpc rpc_error: {detail}",
    )
    assert done.stdout.startswith(f"{start}\nOnly the last 100 changes are kept.\n")
    assert bridge(app, "--route=/history=liveness").get("/history").text == "ok"


@pytest.mark.parametrize(
    ("opening", "said"),
    [(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", "spoke HTTP/2"), (b"\x16\x03\x01\x02\0", "spoke TLS")],
    ids=["http2", "tls"],
)
def test_a_caller_in_the_wrong_protocol_is_logged_once_and_shown_by_doctor(
    app, bridge, opening, said
):
    sidecar = bridge(app)
    for _ in range(5):
        assert b" 400 " in sidecar.exchange(opening)
    assert sidecar.log.count(said) == 1
    assert said in sidecar.get("/history").text
    report = doctor("--listen", f"127.0.0.1:{sidecar.port}")
    assert [each for each in report.json["warnings"] if said in each]
