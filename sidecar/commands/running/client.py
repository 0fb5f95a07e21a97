"""Asks a running sidecar over a bare socket, which no proxy variable can divert."""

import re
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack

from sidecar.errors import SettingError
from sidecar.parsing.address import LOOPBACKS, ListenAddress

_HOSTS = {"": LOOPBACKS, "localhost": LOOPBACKS, "0.0.0.0": ("127.0.0.1",)}
_REPLY = re.compile(rb"HTTP/1\.[01] (\d{3}) .*?\r\n\r\n(.*)", re.DOTALL)
_MAX_REPLY = 1024 * 1024

Secure = Callable[[socket.socket], socket.socket]


def securing(cert: str | None, key: str | None) -> Secure:
    import ssl  # a plain listener does not pay for it

    # Like the kubelet, it does not verify: the certificate seldom names loopback.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if cert:
        try:
            context.load_cert_chain(cert, key, password="")
        except OSError as error:
            raise SettingError(
                f"--client-cert and --client-key cannot be used ({error.strerror});"
                " give a PEM certificate and its unencrypted key"
            ) from None
    return context.wrap_socket


def get(
    address: ListenAddress, path: str, secure: Secure | None, timeout: float
) -> tuple[int, str]:
    """The status and the body. Raises OSError."""
    deadline = time.monotonic() + timeout
    with ExitStack() as stack:
        sock = stack.enter_context(connect(address, timeout))
        if secure is not None:
            sock = stack.enter_context(secure(sock))
        sock.sendall(f"GET {path} HTTP/1.0\r\nHost: localhost\r\n\r\n".encode())
        reply = b""
        while len(reply) < _MAX_REPLY:
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError
            sock.settimeout(left)
            if not (data := sock.recv(65536)):
                break
            reply += data
    if (parts := _REPLY.match(reply)) is None:
        raise ConnectionError("the connection ended with no HTTP reply")
    return int(parts[1]), parts[2].decode(errors="replace")


def connect(address: ListenAddress, timeout: float) -> socket.socket:
    *others, last = _HOSTS.get(address.host, (address.host,))
    for host in others:
        try:
            return socket.create_connection((host, address.port), timeout)
        except TimeoutError:
            raise
        except OSError:
            continue
    return socket.create_connection((last, address.port), timeout)
