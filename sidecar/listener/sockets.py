"""Opens the listening sockets."""

import errno
import select
import socket

from sidecar.errors import SettingError
from sidecar.parsing.address import LOOPBACKS, ListenAddress
from sidecar.parsing.text import quote

_BACKLOG = 4096
_BUFFER = 16 * 1024
_NO_SUCH_FAMILY = (errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL)
_FIXES = {
    errno.EADDRINUSE: "containers of a pod share their ports, so choose another",
    errno.EACCES: "choose a port above 1023",
}


def bind(setting: str, address: ListenAddress) -> list[socket.socket]:
    """A socket for each family that the address and this host have. Raises SettingError."""
    sockets: list[socket.socket] = []
    try:
        hosts, port = _hosts(address.host), address.port
        for host in hosts:
            try:
                sockets.append(_listen(host, port))
                port = sockets[0].getsockname()[1]
            except OSError as error:
                if error.errno not in _NO_SUCH_FAMILY or (host == hosts[-1] and not sockets):
                    raise
    except OSError as error:
        for sock in sockets:
            sock.close()
        fix = _FIXES.get(error.errno or 0, "write :port for every address")
        cause = f"cannot listen on {quote(str(address))}: {str(error.strerror).lower()}"
        raise SettingError(f"{setting}: {cause}; {fix}") from None
    return sockets


def try_bind(setting: str, address: ListenAddress) -> list[ListenAddress]:
    """Where `bind` would listen, with port 0 settled. Leaves nothing open. Raises SettingError."""
    sockets = bind(setting, address)
    bound = [ListenAddress(*sock.getsockname()[:2]) for sock in sockets]
    for sock in sockets:
        sock.close()
    return bound


def has_backlog(sockets: list[socket.socket]) -> bool:
    """Whether a caller waits to be accepted."""
    poll = select.poll()
    for sock in sockets:
        poll.register(sock, select.POLLIN)
    return len(poll.poll(0)) > 0


def has_hung_up(sock: socket.socket) -> bool:
    """Whether the caller has closed its end, whatever it sent before."""
    poll = select.poll()
    poll.register(sock, select.POLLRDHUP)
    return len(poll.poll(0)) > 0


def _hosts(host: str) -> list[str]:
    if not host:
        return ["::"] if socket.has_dualstack_ipv6() else ["0.0.0.0"]
    if host == "localhost":
        return list(reversed(LOOPBACKS))
    found = socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(sockaddr[0]) for *_, sockaddr in found))


def _listen(host: str, port: int) -> socket.socket:
    sock = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    try:
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit these
        for buffer in (socket.SO_SNDBUF, socket.SO_RCVBUF):  # they count towards the memory limit
            sock.setsockopt(socket.SOL_SOCKET, buffer, _BUFFER)
        if host == "::":
            sock.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        sock.bind((host, port))
        sock.listen(_BACKLOG)
        sock.setblocking(False)
    except OSError:
        sock.close()
        raise
    return sock
