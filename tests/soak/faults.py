"""Each fault happens, lasts a while, and is mended. It takes the rig, an app and a span."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tests.soak.model import ALIVE, DOWN, SERVING, Reply
from tests.soak.rig import REPLIES, SCHEMAS, TIMEOUT
from tests.support import floods
from tests.support.hung_files import hung

_NO_PROXY = [("grpc.enable_http_proxy", 0)]


@contextmanager
def _behaving(subject, state, **behaviour):
    with subject.truth.becoming(state):
        subject.app.set(**behaviour)
    yield
    with subject.truth.becoming(SERVING):
        subject.app.set()


@contextmanager
def _away(subject, leave, come_back):
    # An app that ends during a TLS handshake reads as `tls`, which counts as alive.
    with subject.truth.becoming(ALIVE, DOWN):
        leave()
    yield
    with subject.truth.becoming(SERVING):
        come_back()


def not_serving(rig, subject, seconds):
    with _behaving(subject, ALIVE, status="NOT_SERVING"):
        time.sleep(seconds)


def push_back(rig, subject, seconds):
    with _behaving(subject, ALIVE, error="UNAVAILABLE", message="overloaded"):
        time.sleep(seconds)


def slow(rig, subject, seconds):
    with _behaving(subject, SERVING, delay=TIMEOUT / 3):
        time.sleep(seconds)


def busy(rig, subject, seconds):
    with _behaving(subject, DOWN, hold=True):
        time.sleep(seconds)


def kill(rig, subject, seconds):
    with _away(subject, subject.app.kill, subject.app.start):
        time.sleep(seconds)


def restart(rig, subject, seconds):
    with _away(subject, subject.app.process.terminate, subject.app.start):
        subject.app.kill()


def freeze(rig, subject, seconds):
    with _away(subject, subject.app.process.freeze, subject.app.process.thaw):
        time.sleep(seconds)


def rotate_client(rig, subject, seconds):
    rig.rotate_client()


def rotate_everything(rig, subject, seconds):
    subject = rig.subjects["mtls"]
    with _away(subject, subject.app.kill, subject.app.start):
        rig.rotate_authority()


def stall(rig, subject, seconds):
    """With a call in flight, which must not be blamed on the app."""
    with _behaving(subject, SERVING, delay=TIMEOUT / 8):
        time.sleep(0.3)
        rig.sidecar.freeze()
        time.sleep(seconds)
        rig.sidecar.thaw()


def stall_while_the_app_fails(rig, subject, seconds):
    """The answer that was in flight is stale by the time that it is read."""
    with _behaving(subject, SERVING, delay=TIMEOUT / 8):
        time.sleep(0.3)
        rig.sidecar.freeze()
        time.sleep(0.3)
    with _behaving(subject, ALIVE, status="NOT_SERVING"):
        time.sleep(seconds)
        rig.sidecar.thaw()
        time.sleep(0.5)


def flood(rig, subject, seconds):
    with ExitStack() as stack:
        for count in range(900):
            stack.enter_context(rig.sidecar.connect()).sendall(b"GET /rea" * (count % 2))
            time.sleep(0.0005)
        time.sleep(seconds / 2)


def junk(rig, subject, seconds):
    for count in range(1000):
        with suppress(OSError), rig.sidecar.connect() as sock:
            sock.sendall([b"", b"PROXY ", b"GET /", b"\x16\x03\x01"][count % 4] + os.urandom(count))
            time.sleep(0.0005)


def starve(rig, subject, seconds):
    with rig.sidecar.starved():
        time.sleep(seconds)


def scrapes(rig, subject, seconds):
    floods.scrapes(rig.sidecar.port, seconds)


def pipelining(rig, subject, seconds):
    floods.pipelined_requests(rig.sidecar.port, seconds)


def hang_a_file(rig, subject, seconds):
    with hung(rig.token):
        time.sleep(seconds * 2)


def wrong_token(rig, subject, seconds):
    """A token that the app refuses and echoes, and then some other file in its place."""
    right = rig.token.read_text()
    _replace(rig.token, os.urandom(3000).hex())
    rig.expect("file", "denied")
    _replace(rig.token, os.urandom(500_000).hex())
    time.sleep(seconds / 2)
    _replace(rig.token, right)
    rig.expect("file", "serving")


def _replace(path, text):
    path.with_suffix(".new").write_text(text)
    path.with_suffix(".new").replace(path)


def large_replies(rig, subject, seconds):
    rig.sidecar.get(f"/readyz/{','.join(REPLIES)}")  # all at once
    for check, (_, _, reason) in REPLIES.items():
        rig.expect(check, reason)


def stuck_method(rig, subject, seconds):
    """Its run goes on hanging through the next few faults."""
    with rig.sidecar.connect() as sock:
        sock.sendall(b"GET /readyz/stuck HTTP/1.0\r\n\r\n")
        large_replies(rig, subject, seconds)


def large_schemas(rig, subject, seconds):
    rig.sidecar.get(f"/readyz/{','.join(SCHEMAS)}")
    for check, reason in SCHEMAS.items():
        rig.expect(check, reason)


def grpc_flood(rig, subject, seconds):
    """Its calls wait for the lookup that hangs. Meanwhile liveness is asked on the same port."""
    port = rig.sidecar.grpc_port
    request = health_pb2.HealthCheckRequest(service="liveness/plain-usual")
    with ThreadPoolExecutor() as pool:
        flooding = pool.submit(floods.calls_on_grpc_listen, port, seconds, "readiness/lookup")
        while not flooding.done():
            asked = time.monotonic()
            try:
                with grpc.insecure_channel(f"127.0.0.1:{port}", _NO_PROXY) as channel:
                    health_pb2_grpc.HealthStub(channel).Check(request, timeout=30)
            except grpc.RpcError as error:
                # The app may have been down just before, which the model allows for.
                status = 503 if "plain-usual failed" in error.details() else None
                rig.judge(
                    Reply(
                        "plain-usual", "/healthz", asked, time.monotonic(), status, error.details()
                    )
                )
            time.sleep(0.05)
        flooding.result()
        time.sleep(2)  # until the sidecar has let go of the callers


def restart_onto_bad_files(rig, broken):
    """Apart from the rest, since it ends the process whose growth they measure."""
    rig.rotate_client(**broken)
    with rig.outage.becoming(DOWN, SERVING):
        rig.sidecar.kill()
        rig.start_sidecar()
    time.sleep(1)
    rig.rotate_client()
    rig.sidecar.wait_reason("serving", "/readyz/mtls-brief")


FAULTS = {
    fault.__name__: fault
    for fault in (
        *(not_serving, push_back, slow, busy, kill, restart, freeze),
        *(rotate_client, rotate_everything, stall, stall_while_the_app_fails, flood, junk, starve),
        *(scrapes, pipelining, hang_a_file, wrong_token, grpc_flood),
        *(large_replies, large_schemas, stuck_method),
    )
}
