"""Method checks through the installed command, against an app that echoes its request."""

import pytest
import yaml

from tests.support.doctor import doctor
from tests.support.processes import run_command, wait_for
from tests.support.settings import refusal
from tests.support.shop import Shop, protoset

MIB = 1024 * 1024
PARTS = "parts: [{id: a, isUp: true}, {id: b}]"
COUPON = "extra: {'@type': type.googleapis.com/offers.Coupon, valid: yes}"
# The request, the expectations, and the reason. tests/checks/method has the meanings in full.
ROWS = [
    ("", "", "serving"),
    ("ready: true", "expect: {ready: true}", "serving"),
    ("", "expect: {ready: true}", "not_serving"),
    ("big_number: 18446744073709551615", "expect: {bigNumber: 1}", "not_serving"),
    ("mode: ON", "expect: {mode: 1}, expect-not: {mode: OFF}", "serving"),
    (PARTS, "expect: {parts.id: a, parts: {is_up: true}}", "serving"),
    (PARTS, "expect: {parts.id: b, parts: {is_up: true}}", "not_serving"),
    ("load: 0.1, lag: 1.5s", "expect: {load: 0.1, lag: 1.500s}", "serving"),
    (COUPON, "expect: {extra.value: CAE=}", "serving"),
]
MISTAKES = [
    ("method: shop.Shop/Ecko, expect: {ready: true}", "did you mean shop.Shop/Echo?"),
    ("method: shop.Shop/Echo, expect: {redy: true}", "did you mean ready?"),
    ("method: shop.Shop/Echo, expect: {level: HIGH}", "hidden.Level of level is missing"),
    ("method: shop.Shop/Echo, request: {extra: 5}", "an Any needs"),
    ("method: shop.Shop/Watch, expect: {ready: true}", "is a streaming method"),
    ("method: shop.Shop/Ecko", "did you mean shop.Shop/Echo?"),
    ("method: shop.Shoppe/Echo", "did you mean shop.Shop?"),
    ("method: shop.Shop/Watch, timeout: 2s", "is a streaming method"),
]
# What the app is asked to send, the expectation, and the reason.
SIZES = [
    ("parts: 5000", "parts.is_up: true", "serving"),
    ("parts: 15000", "ready: true", "serving"),
    (f"name_bytes: {3 * MIB}", "ready: true", "serving"),
    (f"name_bytes: {3 * MIB}", "name: a", "not_serving"),
    ("numbers: 3000000", "ready: true", "serving"),
    ("numbers: 3000000", "numbers: 1", "unimplemented"),
    ("parts: 200000", "parts.is_up: true", "unimplemented"),
    ("empty_parts: 2000000", "ready: true", "unimplemented"),
    (f"name_bytes: {4 * MIB}", "ready: true", "unimplemented"),
]


def config(launcher, address, *checks):
    listed = "".join(
        f"  - {{name: c{n}, probes: 'live,ready,startup', grpc: {{{keys}}}}}\n"
        for n, keys in enumerate(checks)
    )
    top = {"target": address, "timeout": 20, "cache-ttl": 0}
    path = launcher.new_log("config")
    path.write_text(f"{yaml.safe_dump(top)}checks:\n{listed}")
    return "--config", path


def reasons(sidecar):
    return [each["reason"] for each in sidecar.get("/readyz?format=json").json["checks"]]


def log_of(sidecar, index):
    return "\n".join(line for line in sidecar.log.splitlines() if f"check c{index} " in line)


@pytest.fixture(scope="module")
def shop(shared):
    return Shop(shared.spawn, shared.directory).start("v1")


@pytest.fixture
def own_shop(shared):
    made = Shop(shared.spawn, shared.directory)
    yield made
    made.kill()


@pytest.mark.parametrize("source", ["v1", "v1alpha", "protoset"])
def test_the_schema_may_come_from_any_source(shared, own_shop, serve, source):
    own_shop.start("none" if source == "protoset" else source)
    keys = f"protoset: {protoset(shared.directory, imports=False)}," if source == "protoset" else ""
    checks = [f"{keys} method: /shop.Shop/Echo, request: {{{r}}}, {e}" for r, e, _ in ROWS]
    sidecar = serve(*config(shared, own_shop.address, *checks))
    assert reasons(sidecar) == [reason for *_, reason in ROWS]
    assert sidecar.statuses() == (200, 503, 503)
    assert "18446744073709551615" not in sidecar.get("/readyz").text + sidecar.get("/history").text


def test_a_mistake_found_by_reflection_never_fails_liveness_or_hides_a_death(
    shared, own_shop, serve
):
    checks = config(shared, own_shop.start().address, *(keys for keys, _ in MISTAKES))
    sidecar = serve(*checks, "--liveness-require=serving")

    def liveness_reasons():
        verdict = sidecar.get("/healthz?format=json")
        assert verdict.status == 200
        return {each["reason"] for each in verdict.json["checks"]}

    # The last mistake shows only at its deadline, where a short stall rightly makes it `internal`.
    wait_for(lambda: liveness_reasons() == {"unimplemented"}, lambda: sidecar.log)
    assert [says for n, (_, says) in enumerate(MISTAKES) if says not in log_of(sidecar, n)] == []
    own_shop.kill()
    wait_for(lambda: set(reasons(sidecar)) == {"unreachable"}, lambda: sidecar.log)


@pytest.mark.parametrize(
    ("keys", "says"),
    [
        ("method: etcdserverpb.Maintenance/Status, expect: {leeder: 1}", "did you mean leader?"),
        ("method: shop.Shop/Echo, protoset: SET, expect: {mode: []}", "never matches"),
        (f"method: a/B, protoset: {__file__}", "is not a protoset"),
    ],
    ids=["built-in", "protoset", "no-protoset"],
)
def test_a_mistake_that_can_be_known_at_the_start_is_exit_2(shared, keys, says):
    keys = keys.replace(" SET,", f" {protoset(shared.directory)},")
    done = run_command("--listen=127.0.0.1:0", *config(shared, "127.0.0.1:1", keys))
    assert (done.returncode, done.stderr.count("\n"), says in done.stderr) == (2, 1, True), done


def test_a_mistake_that_an_earlier_release_started_with_fails_only_its_check(shared, shop, serve):
    mistakes = {
        "expect: {mode: ON}, expect-not: {mode: ON}": "no reply can meet both",
        "expect-not: {private: ''}": "hidden.Private of private is missing",
        "expect-not: {spare: {}}": "could mean that the message is set",
    }
    given = f"method: shop.Shop/Echo, protoset: {protoset(shared.directory, imports=False)}"
    checks = [f"{given}, {keys}" for keys in (*mistakes, "expect: {ready: no}")]
    sidecar = serve(*config(shared, shop.address, *checks), "--liveness-require=serving")
    assert reasons(sidecar) == ["unimplemented"] * len(mistakes) + ["serving"]
    assert sidecar.statuses() == (200, 503, 503)
    for index, says in enumerate(mistakes.values()):
        assert says in log_of(sidecar, index)


@pytest.mark.parametrize(
    ("check", "says"),
    [
        ("GIVEN, expect: {mode: ON}, expect-not: {mode: ON}", "no reply can meet both"),
        ("GIVEN, expect-not: {private: ''}", "hidden.Private of private is missing"),
        ("GIVEN, expect-not: {spare: {}}", "could mean that the message is set"),
        ("grpc: {method: a/B}, expect: {a: b}, expect-not: {a: b}", "forbids all that expect"),
        (f"tcp: {{expect: {'x' * 65537}}}", "longer than the 64 KiB"),
        ("exec: {command: [no-such-program]}", 'no program "no-such-program"'),
    ],
    ids=["contradiction", "missing-type", "ambiguity", "no-schema", "tcp", "exec"],
)
def test_a_dry_run_refuses_a_check_that_can_never_pass(shared, config_file, check, says):
    given = f"method: shop.Shop/Echo, protoset: {protoset(shared.directory, imports=False)}"
    check = check.replace("GIVEN", f"grpc: {{{given}}}")
    path = config_file(f"checks: [{{name: a, probes: 'live,ready,startup', {check}}}]")
    done = run_command("serve", "--dry-run", "--config", path)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done
    assert 'check "a" can never pass' in done.stderr
    assert says in done.stderr


@pytest.mark.parametrize(
    ("options", "keys"),
    [
        ({"deadlocked": True}, "method: shop.Shop/Echo, expect: {ready: true}"),
        ({"reflection": "none"}, "method: shop.Shop/Stall, expect: {ready: true}"),
        ({}, "method: shop.Shop/Echo, request: {name: hang}, expect: {redy: true}"),
        ({}, "method: shop.Shop/Stall, request: {ready: true}, expect: {ready: true}"),
    ],
    ids=["reflection-too", "no-reflection", "a-mistake", "after-its-reply"],
)
def test_a_handler_that_hangs_fails_liveness(shared, own_shop, serve, options, keys):
    address = own_shop.start(**options).address
    sidecar = serve(*config(shared, address, f"{keys}, timeout: 2s"))
    assert sidecar.status_once("/healthz", reason="timeout") == 503


@pytest.mark.parametrize(
    ("keys", "says"),
    [
        ("expect: {a: b}", "expect needs a method"),
        ("method: Echo", "write package.Service/Method"),
        ("method: a/B, service: c", "method replaces service"),
        ("method: a/B, expect: true", "write a mapping"),
    ],
)
def test_bad_settings(shared, keys, says):
    assert says in refusal(*config(shared, "127.0.0.1:1", keys))


@pytest.mark.parametrize(
    ("reflection", "reason", "says"),
    [
        ("none", "unimplemented", "no reflection"),
        ("endless", "unimplemented", "too large"),
        ("crowded", "unimplemented", "more than 20,000 definitions"),
        ("large", "serving", "the expected answer"),
    ],
)
def test_a_bare_method_works_whatever_the_schema(shared, own_shop, serve, reflection, reason, says):
    checks = ("method: shop.Shop/Echo", "method: shop.Shop/Echo, expect: {name: ''}")
    sidecar = serve(*config(shared, own_shop.start(reflection).address, *checks))
    assert reasons(sidecar) == ["serving", reason]
    assert says in log_of(sidecar, 1)


@pytest.fixture(scope="module")
def asking_for_much(shared, shop):
    keys = "method: shop.Shop/Fill, max-reply: 4Mi"
    checks = [f"{keys}, request: {{{r}}}, expect: {{{e}}}" for r, e, _ in SIZES]
    return shared.serve(*config(shared, shop.address, *checks), "--liveness-require=serving")


@pytest.mark.parametrize("index", range(len(SIZES)), ids=[f"{r}, {e}" for r, e, _ in SIZES])
def test_a_reply_past_the_limits_is_refused_and_cannot_fail_liveness(asking_for_much, index):
    reason = SIZES[index][2]
    check = asking_for_much.check(f"/healthz/c{index}")
    assert (check["reason"], check["ok"]) == (reason, reason != "not_serving")
    assert ("larger than the sidecar reads" in check["detail"]) == (reason == "unimplemented")


def test_tls_and_headers_are_as_for_any_check(new_app, serve_checks, ca):
    app, (cert, key) = new_app(tls=ca.server(mutual=True)).start(), ca.issue()
    app.set(token="Bearer a")
    keys = {"target": app.address, "method": "grpc.health.v1.Health/Check", "tls-ca-cert": ca.cert}
    known = keys | {"tls-client-cert": cert, "tls-client-key": key}
    rows = {
        "tls": keys,
        "denied": known,
        "serving": known | {"rpc-header": "authorization: Bearer a"},
    }
    assert reasons(serve_checks({name: {"grpc": each} for name, each in rows.items()})) == [*rows]


def test_doctor_shows_the_expectation_and_the_value(shared, shop):
    wrong = "method: shop.Shop/Echo, request: {mode: ON}, expect: {ready: false, mode: OFF}"
    report = doctor(*config(shared, shop.address, wrong, MISTAKES[1][0]))
    assert "expected mode to be OFF, but the reply has ON" in report.fault("service", "c0")
    assert "did you mean ready?" in report.fault("health", "c1")
