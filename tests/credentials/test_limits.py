"""Files and headers of the wrong size, and surprises while they are read."""

import asyncio
import os
import threading
from contextlib import suppress

import pytest

from sidecar.credentials import rotation
from sidecar.credentials.rotation import File, Rotating
from sidecar.credentials.store import Credentials
from sidecar.credentials.tls import client_context
from sidecar.errors import SettingError
from sidecar.parsing.headers import MAX_VALUE
from sidecar.parsing.text import redact
from tests.support.processes import ROOT
from tests.support.settings import load

KIB = 1024


async def loaded(*arguments):
    """The credentials of the one check that these flags describe, and that check."""
    (check,), credentials = load(*arguments).checks, Credentials()
    credentials.add(check.kind)
    await credentials.load_files()
    return credentials, check.kind


@pytest.mark.parametrize(
    ("setting", "size", "limit"),
    [
        ("tls-ca-cert", 2048 * KIB, "2 MiB"),
        ("tls-client-cert", 256 * KIB, "256 KiB"),
        ("tls-client-key", 256 * KIB, "256 KiB"),
        ("rpc-header-file", 64 * KIB, "64 KiB"),
    ],
)
async def test_a_file_works_up_to_its_limit(ca, tmp_path, setting, size, limit):
    assert limit in (ROOT / "docs/limits.md").read_text()
    (token := tmp_path / "token").write_text("s3cr3t-t0k3n")
    cert, key = identity = ca.issue()
    paths = {"tls-ca-cert": ca.cert, "tls-client-cert": cert, "tls-client-key": key}
    path = paths.get(setting, token)
    flags = [*ca.client_flags(identity), f"--rpc-header-file=a: {token}"]
    path.write_bytes(path.read_bytes().ljust(size, b"\n"))
    credentials, kind = await loaded(*flags)

    path.write_bytes(path.read_bytes() + b"\n")
    with pytest.raises(SettingError, match=f"^{setting}: .* is larger than {limit}; is it the"):
        await loaded(*flags)
    async with asyncio.timeout(30):
        while credentials.validity()[setting]:
            await credentials.refresh()
    assert credentials.headers(kind) == [("a", "s3cr3t-t0k3n")]
    assert credentials.tls(kind) is not None


def test_a_file_whose_size_is_unknown_is_bounded_too():
    with pytest.raises(SettingError, match="is larger than 1 KiB"):
        rotation.read_file(File("setting", "/proc/self/maps", max_bytes=KIB))


def test_a_header_works_up_to_its_limit_and_is_not_shown_past_it():
    load("--rpc-header", f"a: {'z' * MAX_VALUE}")
    with pytest.raises(SettingError, match="the value of a is longer than 64 KiB") as refusal:
        load("--rpc-header", f"a: {'z' * (MAX_VALUE + 1)}")
    assert "zzz" not in str(refusal.value)


@pytest.mark.parametrize(
    ("header", "echo", "shown"),
    [
        ("X-Api-Version: 1", "127.0.0.1", "127.0.0.1"),
        ("a: Bearer 123456", "not 123456", "not [redacted]"),
        ("a: Bearer 0123456789abcdefghij+/=", "(Bearer 0123456789abcdefghij+/=)", "([redacted])"),
        ("a: Bearer 0123456789abcdef+/=", "(Bearer%200123456789abcdef%2B%2F%3D)", "([redacted])"),
        ("a: abcdefghijklmnopqrstuvwxyz b", "(abcdefghijklmnopqrstuvwxyz)", "([redacted])"),
        ("a-bin: password", "(cGFzc3dvcmQ)", "([redacted])"),
    ],
)
async def test_what_is_masked(header, echo, shown):
    credentials, kind = await loaded("--rpc-header", header)
    assert redact(echo, credentials.secrets(kind)) == shown


async def test_the_loop_runs_while_roots_are_parsed(ca):
    """Were the GIL kept, the loop could never catch OpenSSL halfway through their file."""
    ca.cert.write_bytes(ca.cert.read_bytes() * 1000)
    (check,) = load("--tls-ca-cert", ca.cert).checks
    roots = client_context(check.kind.peer.tls, None)
    loading, offsets = asyncio.create_task(roots.load()), set()
    while not loading.done():
        for descriptor in os.listdir("/proc/self/fd"):
            with suppress(OSError):
                if os.readlink(f"/proc/self/fd/{descriptor}").startswith("/memfd:tls"):
                    offsets.add(os.lseek(int(descriptor), 0, os.SEEK_CUR))
        await asyncio.sleep(0.001)
    assert roots.value is not None
    assert any(0 < offset < ca.cert.stat().st_size / 2 for offset in offsets)


async def test_a_surprise_is_logged_once_and_the_next_read_recovers(tmp_path, caplog):
    (path := tmp_path / "file").write_text("1")
    number = Rotating([File("setting", str(path))], lambda files: int(files["setting"].data))
    await number.load()
    path.write_text("s3cr3t")
    for _ in range(3):
        await number.refresh(30)
    assert number.value == 1
    assert caplog.messages == [
        f'setting: "{path}" cannot be used: an unexpected ValueError;'
        " the last good files stay in use"
    ]
    path.write_text("2")
    await number.refresh(30)
    assert (number.value, number.problems) == (2, {})


async def test_a_slow_build_is_not_taken_for_a_hung_volume(tmp_path, monkeypatch):
    (path := tmp_path / "file").touch()
    begun, finish = threading.Event(), threading.Event()

    def build(files):
        begun.set()
        return finish.wait(30)

    slow = Rotating([File("setting", str(path))], build)
    await slow.refresh(0)
    assert begun.wait(30)
    monkeypatch.setattr(rotation, "HUNG", 0)
    loading = asyncio.create_task(slow.load())
    await asyncio.wait([loading], timeout=0.05)
    assert (loading.done(), slow.problems) == (False, {})
    finish.set()
    await loading
    assert slow.value is True
