"""Why nothing accepts at an address, from the listening sockets that /proc/net shows."""

import ipaddress
import os
import re
import socket
import stat
import sys
from collections.abc import Iterable
from pathlib import Path

from sidecar.commands.doctor.findings import Finding, failed, listing
from sidecar.commands.running import discovery
from sidecar.parsing.address import (
    LOOPBACKS,
    Address,
    TcpAddress,
    UnixAddress,
    is_pod_address,
    parse_listen,
)
from sidecar.parsing.text import quote
from sidecar.transport.connect import Endpoint

_TCP_LISTEN, _UNIX_LISTEN = "0A", "00010000"
_WILDCARDS = {"::": "::1", "0.0.0.0": "127.0.0.1"}


def why_refused(address: Address, endpoints: Iterable[Endpoint], setting: str) -> Finding:
    """`setting` is the one that holds this check's address."""
    detail = f"nothing is listening at {address}"
    wait = f"start the app or wait for it, or set {setting} to where it listens"
    if isinstance(address, UnixAddress):
        return _no_socket(address, failed(detail, wait), setting)
    hosts = [sockaddr[0] for _, sockaddr in endpoints]
    if not any(map(_is_here, hosts)):
        fix = f"check the host and port in {setting}, and that the app binds more than loopback"
        return failed(f"{address} refuses the connection or cannot be reached", fix)
    listening = _tcp_listeners()
    ours = {parse_listen(each.listen).port for each in discovery.find()}
    for bound in listening:
        if bound.port == address.port and bound.port not in ours:
            same_family = any((":" in host) == (":" in bound.host) for host in hosts)
            where = "another address" if same_family else f"IPv{6 if ':' in bound.host else 4} only"
            reachable = bound._replace(host=_WILDCARDS.get(bound.host, bound.host))
            if reachable.host in hosts:  # it has begun to listen since the attempt
                return failed(detail, "the app has only just started; run doctor again")
            fix = _fix_for_another_address(address, bound, reachable, setting)
            return failed(f"{detail}: the app listens on {where}, {bound}", fix)
    shown = [f"{each} (a sidecar)" if each.port in ours else str(each) for each in listening]
    if not shown:
        return failed(detail, wait, "no TCP port is listening in this network namespace")
    return failed(detail, wait, f"listening here: {listing(shown)}")


def _fix_for_another_address(
    asked: TcpAddress, bound: TcpAddress, reachable: TcpAddress, setting: str
) -> str:
    """Each pod has another address, so the fix names the variable and never the address."""
    if is_pod_address(reachable.host):
        return f"set {setting} to $(POD_IP):{reachable.port}, or make the app bind every address"
    if is_pod_address(asked.host) and ipaddress.ip_address(bound.host).is_loopback:
        return (
            "make the app bind every address, since nothing outside the pod can reach it there;"
            f" if that is intended, set {setting} to {_as_written(reachable)}"
        )
    return f"set {setting} to {reachable}, or make the app bind {asked}"


def _as_written(address: TcpAddress) -> TcpAddress:
    return address._replace(host="localhost") if address.host in LOOPBACKS else address


def _no_socket(address: UnixAddress, finding: Finding, setting: str) -> Finding:
    paths = [row[7] for row in _rows("unix") if row[3] == _UNIX_LISTEN and len(row) > 7]
    if paths:
        shown = [quote(re.sub("^@", "unix-abstract:", path)) for path in paths]
        finding = finding.noting(f"listening here: {listing(sorted(shown))}")
    if address.abstract:
        return finding
    try:
        mode = os.stat(address.path).st_mode
    except OSError:
        return finding._replace(
            detail=f"{address} does not exist",
            fix=f"check {setting}, and mount the socket's directory in both containers",
        )
    if not stat.S_ISSOCK(mode):
        return finding._replace(detail=f"{address} is not a socket", fix=f"check {setting}")
    return finding._replace(
        detail=f"{finding.detail}: the socket file is left over from an app that has gone",
        fix="start the app or wait for it; its log should say why it stopped",
    )


def _is_here(host: str) -> bool:
    """Binding tells whether an address is this host's, and sends nothing."""
    try:
        with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as sock:
            sock.bind((host, 0))
    except OSError:
        return TcpAddress(host, 0).is_local  # ::1 on a host with no IPv6
    return True


def _tcp_listeners() -> list[TcpAddress]:
    rows = (row for table in ("tcp", "tcp6") for row in _rows(table) if row[3] == _TCP_LISTEN)
    return sorted({_tcp_address(row[1]) for row in rows}, key=lambda each: (each.port, each.host))


def _tcp_address(field: str) -> TcpAddress:
    """The kernel prints an address as 32-bit words in the machine's byte order."""
    words, port = field.split(":")
    packed = b"".join(
        int(words[i : i + 8], 16).to_bytes(4, sys.byteorder) for i in range(0, len(words), 8)
    )
    ip = ipaddress.ip_address(packed)
    return TcpAddress(str(getattr(ip, "ipv4_mapped", None) or ip), int(port, 16))


def _rows(table: str) -> Iterable[list[str]]:
    """One at a time: a busy pod has a row for each of its connections."""
    try:
        with Path("/proc/net", table).open(errors="replace") as lines:
            next(lines, None)
            for line in lines:
                row = line.rstrip().split(None, 7)
                if len(row) > 3:
                    yield row
    except OSError:
        return
