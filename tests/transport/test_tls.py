"""TLS towards the app: each fault has its own hint, and none of them restarts the app."""

import asyncio
import os
import re
import socket
import ssl
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization

import sidecar as package
from sidecar.transport.stream import Stream
from sidecar.transport.tunnel import tunnel
from tests.support import peers
from tests.support.pki import Authority, publish_secret
from tests.support.processes import COMMAND, free_port, run_command

UP, ALIVE = (200, 200, 200), (200, 503, 503)
WANTED = "it probably requires one: set tls-client-cert and tls-client-key"
REFUSED = "check that tls-client-cert has not expired and is signed by a CA that the app trusts"


def server_context(ca):
    context = ca.issue().server_context()
    context.set_alpn_protocols(["h2"])
    return context


def presenting(identity):
    return {"tls-client-cert": identity.cert, "tls-client-key": identity.key}


@pytest.fixture(scope="module")
def mutual(shared):
    """An app that requires a client certificate of `shared.ca`. No test may change it."""
    return shared.new_app(tls=shared.ca.server(mutual=True)).start()


@pytest.fixture(scope="module")
def meetings(shared, mutual):
    """One sidecar, with strict liveness and a check for each way that it can meet an app."""
    ca, other_ca = shared.ca, Authority(shared.directory)

    def app(tls, **options):
        return {"target": shared.new_app(tls=tls, **options).start().address}

    def wanting_a_certificate_in(version):
        context = server_context(ca)
        context.maximum_version, context.verify_mode = version, ssl.CERT_REQUIRED
        context.load_verify_locations(ca.cert)
        return {"target": shared.scripted(peers.hold, context=context).address}

    trust = {"tls-ca-cert": ca.cert}
    to_mutual = {"target": mutual.address} | trust
    to_misnamed = app(ca.server(names=["shop.internal"])) | trust
    checks = {
        "mutual": to_mutual | presenting(ca.issue()),
        "unix-socket": app(ca.server(), address=f"unix:{shared.directory}/s") | trust,
        "mended-by-server-name": to_misnamed | {"tls-server-name": "shop.internal"},
        "mended-by-authority": to_misnamed | {"authority": "shop.internal:443"},
        "wrong-name": to_misnamed,
        "wrong-ca": to_mutual | {"tls-ca-cert": other_ca.cert},
        "expired": app(ca.server(days=(-2, -1))) | trust,
        "not-yet-valid": app(ca.server(days=(1, 2))) | trust,
        "no-client-certificate": to_mutual,
        "foreign-client-certificate": to_mutual | presenting(other_ca.issue()),
        "expired-client-certificate": to_mutual | presenting(ca.issue(days=(-2, -1))),
        "wanted-in-1.2": wanting_a_certificate_in(ssl.TLSVersion.TLSv1_2) | trust,
        "wanted-in-1.3": wanting_a_certificate_in(ssl.TLSVersion.TLSv1_3) | trust,
        "plaintext-app": app(None) | {"tls": True},
        "plaintext-sidecar": {"target": mutual.address},
    }
    listed = {name: {"grpc": keys} for name, keys in checks.items()}
    return shared.serve_checks(listed, "--liveness-require=serving")


@pytest.mark.parametrize(
    "check", ["mutual", "unix-socket", "mended-by-server-name", "mended-by-authority"]
)
def test_the_right_settings_pass(meetings, check):
    assert (meetings.statuses(check), meetings.reason(f"/readyz/{check}")) == (UP, "serving")


@pytest.mark.parametrize(
    ("check", "hint"),
    [
        ("wrong-name", "set tls-server-name to a name in the certificate"),
        ("wrong-ca", "set tls-ca-cert to the CA that signed it"),
        ("expired", "renew the app's certificate or its CA's"),
        ("not-yet-valid", "check the clocks of the node and the CA"),
        ("no-client-certificate", WANTED),
        ("foreign-client-certificate", REFUSED),
        ("expired-client-certificate", REFUSED),
        ("wanted-in-1.2", WANTED),
        ("wanted-in-1.3", WANTED),
        ("plaintext-app", "it looks like a plaintext app; remove the tls settings"),
    ],
)
def test_a_fault_spares_liveness_and_has_one_steady_hint(meetings, check, hint):
    assert {meetings.statuses(check) for _ in range(5)} == {ALIVE}
    assert meetings.reason(f"/readyz/{check}") == "tls"
    assert re.findall(r"hint: (.*)", meetings.log_of(check)) == [hint]


def test_plaintext_to_a_tls_app_is_unreachable_with_a_hint(meetings):
    assert meetings.reason("/readyz/plaintext-sidecar") == "unreachable"
    assert "it may expect TLS" in meetings.log_of("plaintext-sidecar")


def test_the_systems_roots_are_the_default(shared, mutual, bridge):
    flags = ("--tls", *shared.ca.client_flags()[2:])
    assert bridge(mutual, *flags, env={"SSL_CERT_FILE": str(shared.ca.cert)}).reason() == "serving"
    assert bridge(mutual, *flags).reason() == "tls"


def test_the_call_carries_the_https_scheme_and_the_authority(scripted, bridge, ca):
    seen = []
    script = peers.http2_reply(peers.grpc_error(13, "no"), seen=seen)
    server = scripted(script, context=server_context(ca))
    flags = ("--tls-ca-cert", ca.cert, "--tls-server-name=localhost", "--authority=shop")
    assert bridge(server, *flags).reason() == "rpc_error"
    assert b":authority\x04shop" in seen[0]
    assert 0x87 in seen[0]  # HPACK's static entry 7, ":scheme: https"


def test_a_busy_a_frozen_and_a_dead_tls_app_fail_liveness(new_app, bridge, ca):
    app = new_app(tls=ca.server(mutual=True)).start()
    sidecar = bridge(app, *ca.client_flags(), "--timeout", "600ms", "--cache-ttl", "1s")

    app.set(hold=True)
    assert sidecar.status_once("/healthz", detail="connected, but no answer in time") == 503
    app.process.freeze()
    assert sidecar.status_once("/healthz", detail="no handshake in time") == 503
    app.kill()
    assert sidecar.status_once("/healthz", detail="nothing is listening at the target") == 503


def test_a_tls_app_killed_mid_call_is_not_a_tls_fault(new_app, bridge, ca):
    app = new_app(tls=ca.server(mutual=True)).start()
    app.set(hold=True)
    sidecar = bridge(app, *ca.client_flags())
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(sidecar.reason)
        app.wait_count(1)
        app.kill()
        assert asking.result() == "unreachable"


@pytest.mark.parametrize(
    "flaws", [{"self_signed": True}, {"self_signed": True, "days": (-2, -1), "names": ()}]
)
def test_no_verify_takes_any_certificate_and_warns_once(new_app, bridge, ca, flaws):
    app = new_app(tls=ca.server(mutual=True, **flaws)).start()
    sidecar = bridge(app, "--tls-no-verify", *ca.client_flags()[2:])
    assert sidecar.statuses() == UP
    assert sidecar.log.count("tls-no-verify is on") == 1


async def test_no_other_process_can_borrow_the_tunnel():
    near, far = socket.socketpair()
    near.setblocking(False)
    with near, far:
        far.sendall(b"secret")
        async with tunnel(Stream(near)) as address:
            stranger = await asyncio.create_subprocess_exec(
                sys.executable, "-c", BORROW, address.path, stdout=asyncio.subprocess.PIPE
            )
            assert (await stranger.communicate())[0] == b"b''\n"
            reader, writer = await asyncio.open_unix_connection(address.sockaddr)
            assert await reader.readexactly(6) == b"secret"
            writer.close()


@pytest.mark.parametrize(("caller", "reason"), [("a thread", "serving"), ("unknown", "internal")])
async def test_the_tunnel_where_the_kernel_does_not_give_the_callers_process(
    new_app, ca, monkeypatch, caller, reason
):
    """Some releases of gVisor give the ID of the thread that connected."""
    app = new_app(tls=ca.server()).start()
    real = socket.socket.getsockopt

    def getsockopt(sock, level, option, *size):
        if (level, option) != (socket.SOL_SOCKET, socket.SO_PEERCRED):
            return real(sock, level, option, *size)
        threads = set(map(int, os.listdir("/proc/self/task"))) - {os.getpid()}
        return struct.pack("iII", min(threads) if caller == "a thread" else 0, 0, 0)

    monkeypatch.setattr(socket.socket, "getsockopt", getsockopt)
    options = {"target": app.address, "tls_ca_cert": ca.cert, "timeout": 10}
    async with package.serve(listen="127.0.0.1:0", **options) as running:
        seen = (await running.verdict()).results[0].observation
        assert seen.reason == reason
        assert ("did not recognise" in seen.detail) == (reason == "internal")
        assert (await running.verdict("liveness")).ok


def test_the_log_gives_the_common_name_of_a_certificate_with_no_other(new_app, bridge, ca):
    app = new_app(tls=ca.server(names=[], common_name="shop.test")).start()
    sidecar = bridge(app, "--tls-ca-cert", ca.cert)
    assert sidecar.reason() == "tls"
    assert "it names shop.test" in sidecar.log
    named = bridge(app, "--tls-ca-cert", ca.cert, "--tls-server-name", "shop.test")
    assert named.reason() == "serving"


BORROW = """
import socket, sys
sock = socket.socket(socket.AF_UNIX)
sock.connect("\\0" + sys.argv[1])
print(sock.recv(100))
"""


def secret_of(authority):
    identity = authority.issue()
    return {"ca.crt": authority.cert, "tls.crt": identity.cert, "tls.key": identity.key}


def mounted(mount):
    names = {"ca-cert": "ca.crt", "client-cert": "tls.crt", "client-key": "tls.key"}
    return [f"--tls-{setting}={mount / name}" for setting, name in names.items()]


def test_a_complete_rotation_heals_with_no_restart(new_app, bridge, ca, tmp_path):
    mount = tmp_path / "secret"
    publish_secret(mount, secret_of(ca))
    app = new_app(tls=ca.server(mutual=True)).start()
    sidecar = bridge(app, *mounted(mount))
    assert sidecar.statuses() == UP

    successor = Authority(tmp_path)
    app.kill()
    app.tls = successor.server(mutual=True)
    app.start()
    assert sidecar.statuses() == ALIVE
    publish_secret(mount, secret_of(successor))
    assert sidecar.statuses() == UP


@pytest.fixture(scope="module")
def following(shared, mutual):
    """A sidecar that follows the Secret in `shared.directory`, and that Secret's good files."""
    good = secret_of(shared.ca)
    publish_secret(shared.directory / "secret", good)
    return shared.bridge(mutual, *mounted(shared.directory / "secret")), good


def cut_short(path):
    return path.read_bytes()[:300]


BAD_SETS = {
    "another key": lambda good, other: good | {"tls.key": other["tls.key"]},
    "half a certificate": lambda good, other: good | {"tls.crt": cut_short(good["tls.crt"])},
    "half a second CA": lambda good, other: (
        good | {"ca.crt": other["ca.crt"].read_bytes() + cut_short(good["ca.crt"])}
    ),
    "an empty key": lambda good, other: good | {"tls.key": b""},
    "missing files": lambda good, other: {"ca.crt": good["ca.crt"]},
}


@pytest.mark.parametrize("flaw", BAD_SETS)
def test_a_bad_set_leaves_the_last_good_one_and_is_logged_once(shared, following, ca, flaw):
    sidecar, good = following
    before = sidecar.log.count("the last good files stay in use")
    publish_secret(shared.directory / "secret", BAD_SETS[flaw](good, secret_of(ca)))
    assert sidecar.statuses() == UP
    assert sidecar.log.count("the last good files stay in use") == before + 1


def test_pem_as_people_save_it(shared, mutual, bridge, tmp_path):
    ca, both, bom = shared.ca, tmp_path / "both.pem", tmp_path / "bom.pem"
    cert, key = (path.read_text() for path in ca.issue())
    text = f"# ------ Bag Attributes: caf\xe9\n{key}\n{cert}"
    both.write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    bom.write_bytes(ca.cert.read_text().rstrip().encode("utf-8-sig"))
    flags = [*ca.client_flags((both, both)), "--tls-ca-cert", bom]
    assert bridge(mutual, *flags).reason() == "serving"


def encrypted(path):
    key = serialization.load_pem_private_key(path.read_bytes(), None)
    encryption = serialization.BestAvailableEncryption(b"passphrase")
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption
    )


def damaged(path):
    lines = path.read_bytes().splitlines(keepends=True)
    return b"".join([lines[0], *lines[2:]])


@pytest.mark.parametrize(
    ("setting", "content", "cause"),
    [
        ("tls-ca-cert", None, "no such file"),
        ("tls-ca-cert", os.mkfifo, "not a regular file"),
        ("tls-ca-cert", Path.mkdir, "not a regular file"),
        ("tls-ca-cert", lambda own, ca: b"", "is empty"),
        ("tls-ca-cert", lambda own, ca: own.key.read_bytes(), "no PEM certificate"),
        ("tls-ca-cert", lambda own, ca: damaged(ca.cert), "damaged PEM certificate"),
        ("tls-client-cert", lambda own, ca: b"\x30\x82\x01\xff", "DER"),
        ("tls-client-cert", lambda own, ca: damaged(own.cert), "damaged PEM certificate"),
        ("tls-client-key", lambda own, ca: own.cert.read_bytes(), "no PEM private key"),
        ("tls-client-key", lambda own, ca: damaged(own.key), "damaged PEM private key"),
        ("tls-client-key", lambda own, ca: ca.issue().key.read_bytes(), "does not match"),
        ("tls-client-key", lambda own, ca: encrypted(own.key), "is encrypted"),
    ],
)
async def test_a_bad_file_stops_the_start(ca, tmp_path, setting, content, cause):
    own, path = ca.issue(), tmp_path / "bad"
    if content in (os.mkfifo, Path.mkdir):
        content(path)
    elif content:
        path.write_bytes(content(own, ca))
    files = {"tls-ca-cert": ca.cert} | presenting(own) | {setting: path}
    options = {name.replace("-", "_"): str(path) for name, path in files.items()}
    with pytest.raises(package.SettingError) as raised:
        await package.serve(listen="127.0.0.1:0", target=free_port(), **options).__aenter__()
    message = str(raised.value)
    assert message.isprintable()
    assert f'{setting}: "{path}"' in message
    assert cause in message


def test_a_bad_file_at_start_is_exit_2_and_one_line(ca):
    done = run_command("--listen=127.0.0.1:0", "--tls-ca-cert", ca.issue().key)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "no PEM certificate" in done.stderr


def test_an_unreadable_file_names_our_user(ca):
    identity = ca.issue()
    identity.key.chmod(0)
    no_privilege = (
        ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    )
    command = [*no_privilege, COMMAND, "--listen=127.0.0.1:0", *ca.client_flags(identity)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    assert f"permission denied for user {os.geteuid()}" in done.stderr
