"""Envoy answers in gRPC for an app that it cannot reach. A stand-in gives its words and headers."""

from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

RESET = "upstream connect error or disconnect/reset before headers. reset reason: "
RETRIED = RESET.replace("reset reason", "retried and the latest reset reason")
REFUSED = "remote connection failure, transport failure reason: delayed connect error: 111"
BAD_CERTIFICATE = (
    "remote connection failure, transport failure reason:"
    " TLS_error:|268435581:SSL routines:OPENSSL_internal:CERTIFICATE_VERIFY_FAILED:TLS_error_end"
)
OWN = {"server": "envoy"}
FROM_THE_APP = OWN | {"x-envoy-upstream-service-time": "3"}

# The message, the headers, whether a method that nobody has gets the same, and the reason.
REPLIES = {
    "no-healthy-upstream": ("no healthy upstream", OWN, True, "unreachable"),
    "refused": (RESET + REFUSED, {"server": "istio-envoy"}, True, "unreachable"),
    "refused-in-older-words": (RESET + "connection failure", OWN, True, "unreachable"),
    "retried": (RETRIED + "connection timeout", OWN, True, "unreachable"),
    "closed": (RESET + "connection termination", OWN, True, "unreachable"),
    "circuit-breaker": (RESET + "overflow", OWN, True, "rpc_error"),
    "envoys-own-fault": (RESET + "local connection failure", OWN, True, "rpc_error"),
    "bad-certificate": (RESET + BAD_CERTIFICATE, OWN, True, "rpc_error"),
    "the-app-passes-it-on": (RESET + REFUSED, FROM_THE_APP, True, "rpc_error"),
    "the-same-with-headers-suppressed": (RESET + REFUSED, OWN, False, "rpc_error"),
    "the-same-with-no-envoy-in-front": (RESET + REFUSED, {}, True, "rpc_error"),
}


class StandIn(grpc.GenericRpcHandler):
    def service(self, details):
        message, headers, answers_all, _ = REPLIES[dict(details.invocation_metadata)["row"]]

        def fail(_request, context):
            context.set_trailing_metadata(tuple(headers.items()))
            context.abort(grpc.StatusCode.UNAVAILABLE, message)

        if answers_all or details.method.endswith("/Check"):
            return grpc.unary_unary_rpc_method_handler(fail)
        return None


@pytest.fixture(scope="module")
def sidecar(shared):
    server = grpc.server(shared.enter_context(ThreadPoolExecutor(2)), [StandIn()])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    shared.callback(lambda: server.stop(None).wait())
    return shared.serve_checks(
        {row: {"grpc": {"target": port, "rpc-header": f"row: {row}"}} for row in REPLIES}
    )


@pytest.mark.parametrize("row", REPLIES)
def test_only_envoys_own_word_that_the_app_is_gone_fails_liveness(sidecar, row):
    reason = REPLIES[row][-1]
    assert sidecar.reason(f"/readyz/{row}") == reason
    assert sidecar.get(f"/healthz/{row}").status == (503 if reason == "unreachable" else 200)
