"""Nothing that one check's app does changes another check's verdict.

Each seed puts checks of mixed kinds in one sidecar, some with apps that hang, flood or fail. Every
check must then come out as it does in a sidecar of its own.
"""

import asyncio
import json
import random
import re
import time

import pytest

import sidecar as package
from tests.support import peers
from tests.support.processes import free_port
from tests.support.shop import Shop

PATIENT, HASTY = "30s", "2s"
"""Only a check whose app hangs has the short timeout, so the machine's load decides nothing."""
SHOWS_NOTHING = re.compile("stalled|starved|no recent answer|reflection left too little time")
"""The run of a loaded machine, or the first of a method that hangs. Either is made again."""


def flood(start):
    def script(sock):
        sock.sendall(start)
        while True:
            sock.sendall(b"x" * 65536)

    return script


@pytest.fixture(scope="module")
def checks(shared):
    shop, large, stuck = (
        Shop(shared.spawn, shared.directory).start(*arguments, **options).address
        for arguments, options in (([], {}), (["crowded"], {}), ([], {"deadlocked": True}))
    )
    app = shared.new_app().start()
    app.set("down", status="NOT_SERVING")
    app.set("hung", hold=True)

    def method(name, request, target=shop, timeout=PATIENT):
        keys = {"method": f"shop.Shop/{name}", "request": request, "expect": {"ready": True}}
        return {"grpc": {"target": target, **keys}, "timeout": timeout}

    def health(service, timeout=PATIENT):
        return {"grpc": {"target": app.address, "service": service}, "timeout": timeout}

    def http(script, pattern="UP", timeout=PATIENT):
        url = f"http://{shared.scripted(script).address}/"
        return {"http": {"url": url, "body-matches": pattern}, "timeout": timeout}

    def page(body):
        def script(sock):
            time.sleep(0.7)  # until the apps that hang have been called
            peers.http_reply(peers.http_response(body=body))(sock)

        return script

    def tcp(script, timeout=PATIENT):
        keys = {"address": shared.scripted(script).address, "expect": "UP"}
        return {"tcp": keys, "timeout": timeout}

    return {
        "health": health(""),
        "health-down": health("down"),
        "health-hangs": health("hung", HASTY),
        "method": method("Echo", {"ready": True}),
        "method-down": method("Echo", {}),
        "method-fails": method("Get", {}),
        "method-large": method("Fill", {"name_bytes": 300_000}),
        "method-many-rows": method("Fill", {"empty_parts": 15_000}),
        "method-floods": method("Fill", {"name_bytes": 5 << 20}),
        "method-hangs-after-headers": method("Stall", {}, timeout=HASTY),
        "bare-hangs-after-headers": {
            "grpc": {"target": shop, "method": "shop.Shop/Stall"},
            "timeout": HASTY,
        },
        "method-deadlocked": method("Echo", {"ready": True}, stuck, HASTY),
        "schema-floods": method("Echo", {"ready": True}, large),
        "method-refused": method("Echo", {}, f"127.0.0.1:{free_port()}"),
        "http": http(page(b"UP".rjust(60_000))),
        "http-down": http(page(b"DOWN".rjust(60_000))),
        "http-hangs": http(peers.hold, timeout=HASTY),
        "http-floods": http(flood(b"HTTP/1.1 200 OK\r\n\r\n")),
        "http-backtracks": http(page(b"a" * 60_000 + b"!"), r"^(a|aa)+\1$"),
        "tcp": tcp(lambda sock: sock.sendall(b"UP")),
        "tcp-floods": tcp(flood(b"")),
        "exec": {"exec": {"command": ["true"]}, "timeout": PATIENT},
    }


async def reasons(directory, checks):
    """What each check first shows of its app, in a new sidecar."""
    listed = [{"name": n, "probes": "live,ready,startup", **keys} for n, keys in checks.items()]
    path = directory / f"{'+'.join(checks)[:200]}.json"
    path.write_text(json.dumps({"cache-ttl": "1m", "checks": listed}))
    found = {}
    async with package.serve(config=str(path), listen="127.0.0.1:0") as running:
        while len(found) < len(checks):
            for name, _, seen in (await running.verdict("startup")).results:
                if not SHOWS_NOTHING.search(seen.detail):
                    found.setdefault(name, seen.reason)
            await asyncio.sleep(0.05)
    return found


@pytest.fixture(scope="module")
def alone(shared, checks):
    async def each_by_itself():
        runs = [reasons(shared.directory, {name: keys}) for name, keys in checks.items()]
        return {name: seen for each in await asyncio.gather(*runs) for name, seen in each.items()}

    return asyncio.run(each_by_itself())


def test_the_apps_behave_as_their_names_say(alone):
    for name, reason in alone.items():
        if "hangs" in name or "deadlocked" in name:
            assert reason == "timeout", name
        else:
            healthy = "-" not in name or name in ("method-large", "method-many-rows")
            assert (reason == "serving") == healthy, name


@pytest.mark.parametrize("seed", range(6))
async def test_a_check_among_others_comes_out_as_it_does_alone(tmp_path, checks, alone, seed):
    names = random.Random(seed).sample(sorted(checks), 12)
    together = await reasons(tmp_path, {name: checks[name] for name in names})
    assert together == {name: alone[name] for name in names}
