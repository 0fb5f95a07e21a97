"""Each check's limits are fixed at the start, by how many checks there are and by `max-reply`."""

import json

import pytest

from tests.support import peers
from tests.support.settings import load, refusal
from tests.support.shop import Shop

KIB, MIB = 1024, 1024 * 1024
HEALTH, METHOD = {"grpc": {}}, {"grpc": {"method": "a/B"}}
SEARCH = {"http": {"url": "http://127.0.0.1:1/", "body-matches": "UP"}}


@pytest.fixture
def config(config_file):
    def write(checks):
        probes = "live,ready,startup"
        listed = [{"name": f"c{n}", "probes": probes, **each} for n, each in enumerate(checks)]
        return "--config", config_file(json.dumps({"checks": listed}))

    return write


@pytest.mark.parametrize(
    ("checks", "reply", "headers", "schema"),
    [
        ([METHOD], 4 * MIB, 64 * KIB, 4 * MIB),
        ([METHOD, HEALTH, SEARCH], 4 * MIB, 64 * KIB, 4 * MIB),
        ([METHOD] * 16, 256 * KIB, 64 * KIB, 4 * MIB),
        ([METHOD] * 32, 128 * KIB, 32 * KIB, 4 * MIB),
        ([METHOD] * 64, 32 * KIB, 16 * KIB, 2 * MIB),
        ([METHOD] * 256, 4 * KIB, 4 * KIB, 512 * KIB),
        ([METHOD, *[HEALTH] * 31], 4 * MIB, 32 * KIB, 4 * MIB),
        ([METHOD, *[HEALTH] * 127], MIB, 8 * KIB, MIB),
        ([{**METHOD, "max-reply": "4Mi"}, *[HEALTH] * 255], 4 * MIB, 4 * KIB, 4 * MIB),
        ([{**METHOD, "target": f"localhost:{n}"} for n in range(1, 5)], MIB, 64 * KIB, MIB),
        ([METHOD, {**METHOD, "rpc-header": "a: b"}], 2 * MIB, 64 * KIB, 2 * MIB),
        ([METHOD, {"grpc": {"method": "csi.v1.Identity/Probe"}}], 2 * MIB, 64 * KIB, 4 * MIB),
        ([{**METHOD, "max-reply": "8Mi"}, METHOD], 8 * MIB, 64 * KIB, 8 * MIB),
        ([METHOD, {**METHOD, "max-reply": "1Mi"}], 2 * MIB, 64 * KIB, 4 * MIB),
        ([HEALTH], 256 * KIB, 64 * KIB, 0),
        ([HEALTH] * 256, 4 * KIB, 4 * KIB, 0),
        ([SEARCH] * 32, 64 * KIB, 32 * KIB, 0),
        ([SEARCH, *[HEALTH] * 255], 8 * KIB, 4 * KIB, 0),
    ],
)
def test_the_first_checks_limits(config, checks, reply, headers, schema):
    limits = load(*config(checks)).checks[0].kind.limits
    assert (limits.reply, limits.headers, limits.schema) == (reply, headers, schema)


@pytest.mark.parametrize(
    ("written", "size"),
    [("4Mi", 4 * MIB), ("4 MiB", 4 * MIB), ("1.5mb", 1_500_000), ("64K", 64_000), (2048, 2048)],
)
def test_a_size_as_people_write_it(config, written, size):
    assert load(*config([{**HEALTH, "max-reply": written}])).checks[0].kind.limits.reply == size


@pytest.mark.parametrize("written", [4, "1Gi", "65Mi", "-1Mi", "much"])
def test_a_size_that_cannot_be_meant(config, written):
    assert "write a size from 1Ki to 64Mi" in refusal(*config([{**METHOD, "max-reply": written}]))


def test_a_reply_is_read_up_to_its_limit_and_no_further(spawn, tmp_path, serve_checks, scripted):
    shop = Shop(spawn, tmp_path).start("large", workers=10)  # a schema beyond a reply's share

    def filling(size, **more):
        request = {"name_bytes": size - 6}  # for `ready`, and the name's tag and length
        keys = {"method": "shop.Shop/Fill", "request": request, "expect": {"ready": True}}
        return {"grpc": {"target": shop.address, **keys, **more}, "timeout": 30}

    page = peers.http_reply(peers.http_response(body=b"UP".rjust(100 * KIB)))
    search = {"url": f"http://{scripted(page).address}/", "body-matches": "UP"}
    rows = {
        "at-its-share": (filling(MIB), "serving"),
        "past-its-share": (filling(MIB + 1), "unimplemented"),
        "at-its-own": (filling(1500 * KIB, maxReply="1500Ki"), "serving"),
        "past-its-own": (filling(1500 * KIB + 1, maxReply="1500Ki"), "unimplemented"),
        "long-body": ({"http": search}, "not_serving"),
        "long-body-allowed": ({"http": search, "max-reply": "100Ki"}, "serving"),
    }
    sidecar = serve_checks({name: keys for name, (keys, _) in rows.items()})
    seen = {c["name"]: c["reason"] for c in sidecar.get("/startupz?format=json").json["checks"]}
    assert seen == {name: reason for name, (_, reason) in rows.items()}
    assert "raise the check's max-reply" in sidecar.log_of("past-its-share")
