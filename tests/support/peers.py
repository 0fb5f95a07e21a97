"""Peers that misbehave in ways no gRPC or HTTP library will: scripted sockets in a thread."""

import socket
import struct
import threading
from contextlib import suppress

from tests.support.processes import free_port

SETTINGS, HEADERS, RST_STREAM, GOAWAY = 4, 1, 3, 7


class ScriptedServer:
    """Runs `script(sock)` for each connection, and then closes it."""

    def __init__(self, script, context=None):
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self._script = script
        self._context = context
        self._sock = socket.create_server(("127.0.0.1", self.port))
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        with suppress(OSError):
            self._sock.shutdown(socket.SHUT_RDWR)
        self._sock.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                sock, _ = self._sock.accept()
                threading.Thread(target=self._serve, args=[sock], daemon=True).start()

    def _serve(self, sock):
        with suppress(OSError, EOFError), sock:
            sock.settimeout(30)
            if self._context is None:
                self._script(sock)
            else:
                with self._context.wrap_socket(sock, server_side=True) as secured:
                    self._script(secured)


def hold(sock):
    """Until the other side closes."""
    while sock.recv(65536):
        pass


def http_reply(reply, seen=None):
    """A script that reads one request head, adds it to `seen`, and sends `reply`."""

    def script(sock):
        head = b""
        while b"\r\n\r\n" not in head:
            head += _exactly(sock, 1)
        if seen is not None:
            seen.append(head)
        sock.sendall(reply)

    return script


def http_response(status=200, body=b"", extra=b""):
    return b"HTTP/1.1 %d X\r\n%sContent-Length: %d\r\n\r\n%s" % (status, extra, len(body), body)


def refuse_in_http1(sock):
    """A web server that is sent HTTP/2."""
    sock.sendall(http_response(400))
    hold(sock)


def frame(kind, flags=0, stream=0, payload=b""):
    return len(payload).to_bytes(3) + struct.pack(">BBI", kind, flags, stream) + payload


def going_away(sock):
    """A server that shuts down as it is reached: its first packet also holds its GOAWAY."""
    sock.sendall(frame(SETTINGS) + frame(GOAWAY, payload=bytes(8)))
    hold(sock)


HTTP_1_1_REQUIRED = frame(GOAWAY, payload=bytes(4) + (13).to_bytes(4))


def kestrel_in_http1(sock):
    """Kestrel, on a plaintext port whose protocols are Http1AndHttp2."""
    is_http2 = sock.recv(65536).startswith(b"PRI ")
    sock.sendall(HTTP_1_1_REQUIRED if is_http2 else http_response(400))
    sock.shutdown(socket.SHUT_WR)
    hold(sock)


def grpc_error(code, message):
    """A trailers-only reply to the first call."""
    fields = {
        ":status": "200",
        "content-type": "application/grpc",
        "grpc-status": str(code),
        "grpc-message": message,
    }
    block = b"".join(
        b"\0%c%s%c%s" % (len(k), k.encode(), len(v), v.encode()) for k, v in fields.items()
    )
    return frame(HEADERS, 5, 1, block)


def http2_reply(reply, close=False, seen=None):
    """A script that shakes hands, takes one call, adds its header block to `seen`, and replies."""

    def script(sock):
        sock.sendall(frame(SETTINGS))
        _exactly(sock, 24)
        while True:
            head = _exactly(sock, 9)
            payload = _exactly(sock, int.from_bytes(head[:3]))
            if head[3] == HEADERS and seen is not None:
                seen.append(payload)
            if head[3] == 0 and head[4] & 1:  # the last DATA frame
                break
        sock.sendall(reply)
        if close:
            sock.shutdown(socket.SHUT_WR)
        hold(sock)

    return script


def _exactly(sock, size):
    data = b""
    while len(data) < size:
        if not (chunk := sock.recv(size - len(data))):
            raise EOFError
        data += chunk
    return data
