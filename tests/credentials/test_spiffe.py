"""SPIFFE: the right peer and no other, and no restart of the app for the agent's faults."""

import asyncio
import logging

import pytest

from sidecar.credentials.spiffe import news, workload
from sidecar.log.changes import FLAP_CHANGES
from sidecar.parsing.address import parse_agent
from tests.support import peers, virtual_time
from tests.support.doctor import doctor
from tests.support.pki import Authority
from tests.support.processes import run_command, wait_for
from tests.support.settings import refusal

APP, SIDECAR = "spiffe://shop.test/app", "spiffe://shop.test/sidecar"
UP, ALIVE = (200, 200, 200), (200, 503, 503)
EXPIRY = "sidecar_client_certificate_expiry_timestamp_seconds"


def test_it_follows_an_agent_that_comes_late_rotates_stops_and_withdraws(
    agent, new_app, bridge, ca, tmp_path
):
    app = new_app(tls=ca.server(mutual=True, names=[APP])).start()
    flags = ("--spiffe", "--liveness-require=serving", "--service=a,b")
    app.set("*")
    sidecar = bridge(app, *flags, env={"SPIFFE_ENDPOINT_SOCKET": agent.address})

    def valid():
        return sidecar.metric("sidecar_credentials_valid", setting="spiffe")

    assert (sidecar.statuses(), sidecar.reason(), valid()) == (ALIVE, "internal", 0)
    agent.give(ca, SIDECAR).start()
    wait_for(lambda: sidecar.statuses() == UP)
    first = sidecar.metric(EXPIRY, check="a")

    successor = Authority(tmp_path)
    app.kill()
    app.tls = successor.server(mutual=True, names=[APP])
    app.start()
    assert (sidecar.statuses(), sidecar.reason()) == (ALIVE, "tls")
    agent.give(successor, SIDECAR, days=(-1, 20))
    wait_for(lambda: sidecar.statuses() == UP)
    assert round((sidecar.metric(EXPIRY, check="a") - first) / 86400) == 10
    assert (agent.streams, valid()) == (1, 1)

    agent.stop()
    sidecar.wait_log("the last SVID stays in use")
    assert (sidecar.statuses(), valid()) == (UP, 0)
    agent.start()
    wait_for(valid)

    good = agent.reply
    agent.reply = good.replace(b"/sidecar", b"/\xffidecar", 1)  # an ID that is not UTF-8
    sidecar.wait_log("gave no answer that can be read")
    assert (sidecar.statuses(), valid()) == (UP, 0)
    agent.reply = good
    wait_for(valid)

    agent.withdraw()
    sidecar.wait_reason("internal")
    assert (sidecar.statuses(), "selectors" in sidecar.log) == (ALIVE, True)
    report = doctor("--target", app.address, "--spiffe-socket", agent.address)
    assert "gives this container no identity" in report.fault("credentials")
    assert sidecar.terminate() == 0


def test_an_agent_that_is_going_away_is_not_asked_in_a_loop(app, scripted, bridge):
    sidecar = bridge(app, "--spiffe-socket", f"tcp://{scripted(peers.going_away).address}")
    sidecar.wait_log("cannot be used (UNAVAILABLE)")
    assert (sidecar.statuses(), sidecar.reason()) == (ALIVE, "internal")


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.005)


@pytest.fixture
async def following(agent, ca):
    followed = workload.Workload(parse_agent(agent.give(ca, SIDECAR).start().address))
    yield followed
    await followed.close()


@pytest.mark.parametrize("surprise", [RuntimeError, asyncio.CancelledError])
async def test_a_surprise_is_reported_and_does_not_end_the_stream(following, monkeypatch, surprise):
    def fail(spiffe_id):
        raise surprise

    with monkeypatch.context() as broken:
        broken.setattr(workload, "domain_of", fail)
        following.start()
        await until(lambda: following.problem)
        assert surprise.__name__ in following.problem
    await until(lambda: following.svid)
    assert following.problem is None


@pytest.mark.parametrize(
    ("pause", "stream_lasted", "expected"),
    [(0, 0, 0.1), (0.1, 0, 0.2), (2, 5, 4), (25.6, 0, 30), (30, 1, 30), (30, 60, 0.1)],
)
def test_the_pause_doubles_until_a_stream_lasts(pause, stream_lasted, expected):
    assert workload.next_pause(pause, stream_lasted) == expected


async def test_a_flapping_agent_is_summarised(following, agent, caplog):
    caplog.set_level(logging.INFO, "sidecar")
    good = agent.reply
    following.start()
    await until(lambda: following.svid)
    for _ in range(FLAP_CHANGES):
        agent.reply = b""
        await until(lambda: following.problem)
        agent.reply = good
        await until(lambda: following.svid)
    assert (len(caplog.messages), "is flapping" in caplog.messages[-1]) == (FLAP_CHANGES + 1, True)


def test_the_summary_has_the_count_and_the_last_change(caplog):
    async def flap():
        agent_log = news.AgentLog()
        for number in range(FLAP_CHANGES + 100):
            agent_log.note(logging.WARNING, f"change {number}")
        await asyncio.sleep(3 * news.FLAP_WINDOW)
        agent_log.note(logging.WARNING, "news again")

    virtual_time.run(flap())
    summary = f"change {FLAP_CHANGES + 99} (the last of 100 changes in a minute)"
    assert caplog.messages[-2:] == [summary, "news again"]


def test_who_is_accepted(agent, scripted, serve_checks, ca, tmp_path):
    partner, stranger = Authority(tmp_path), Authority(tmp_path)
    agent.give(ca, SIDECAR, {"partner.test": partner}).start()
    theirs = "spiffe://partner.test/app"
    rows = {
        "any in the domain": (ca.issue([APP]), None, "serving"),
        "the right one": (ca.issue([APP, "shop.test"]), APP, "serving"),
        "a wrong one": (ca.issue([f"{APP}2"]), APP, "tls"),
        "a foreign root": (stranger.issue([APP]), APP, "tls"),
        "a federated root that claims the ID": (partner.issue([APP]), APP, "tls"),
        "the same with no ID asked for": (partner.issue([APP]), None, "tls"),
        "a federated ID that is asked for": (partner.issue([theirs]), theirs, "serving"),
        "one that is not": (partner.issue([theirs]), None, "tls"),
        "the own root for another domain": (ca.issue([theirs]), None, "tls"),
        "a domain with no bundle": (ca.issue(["spiffe://x.test/a"]), "spiffe://x.test/a", "tls"),
        "two IDs": (ca.issue([APP, f"{APP}2"]), APP, "tls"),
        "an ID with no path": (ca.issue(["spiffe://shop.test"]), None, "tls"),
        "an ID with a root path": (ca.issue(["spiffe://shop.test/"]), None, "tls"),
        "no ID": (ca.issue(), None, "tls"),
        "a CA": (ca.issue([APP], ca=True), APP, "tls"),
    }
    checks = {}
    for name, (identity, wanted, _) in rows.items():
        context = identity.server_context()
        server = scripted(lambda sock: sock.sendall(b"hello"), context=context)
        keys = {"address": server.address, "spiffe-socket": agent.address, "spiffe-id": wanted}
        checks[name] = {"tcp": keys}
    sidecar = serve_checks(checks)
    sidecar.wait_reason("serving")
    found = {c["name"]: c["reason"] for c in sidecar.get("/readyz?format=json").json["checks"]}
    assert found == {name: reason for name, (*_, reason) in rows.items()}
    assert (sidecar.statuses(), "tls-ca-cert" in sidecar.log) == (ALIVE, False)


def test_probe_accepts_any_trusted_id_and_exits_20_with_no_svid(agent, new_app, ca, tmp_path):
    partner = Authority(tmp_path)
    tls = partner.server(names=["spiffe://partner.test/app"]) | {"client_ca": ca.cert}
    flags = ("probe", "-spiffe", f"-addr={new_app(tls=tls).start().address}")
    env = {"SPIFFE_ENDPOINT_SOCKET": agent.address}
    for variables in ({}, env):
        done = run_command(*flags, "-rpc-timeout=200ms", env=variables)
        assert (done.returncode, "credentials with spiffe" in done.stderr) == (20, True)
    agent.give(ca, SIDECAR).start()
    assert run_command(*flags, "-rpc-timeout=20s", env=env).returncode == 2
    agent.give(ca, SIDECAR, {"partner.test": partner})
    assert run_command(*flags, "-rpc-timeout=20s", "-connect-timeout=20s", env=env).returncode == 0


def test_bad_settings():
    assert "spiffe replaces tls-ca-cert" in refusal("--spiffe", "--tls-ca-cert=a")
    assert "spiffe turns TLS on" in refusal("--spiffe", "--tls=false")
    assert "spiffe://example.org" in refusal("--spiffe-id=shop")
    assert "unix:///PATH" in refusal("--spiffe-socket=agent.sock")
    done = run_command("--spiffe", "--listen=127.0.0.1:0")
    assert (done.returncode, "SPIFFE_ENDPOINT_SOCKET" in done.stderr) == (2, True)
