"""One open connection to the app, with or without TLS, and what its end means."""

import asyncio
import socket
from contextlib import suppress

from sidecar.core.vocabulary import Observation, Reason
from sidecar.credentials.tls import ClientContext, TlsLayer
from sidecar.process.readable import readable
from sidecar.transport import faults

CHUNK = 16 * 1024
_LAST_READS = 64
"""An app that is still sending after this many gets a reset after all."""

MAX_REPLY = 64 * 1024
"""How much of an http or tcp reply is searched."""
EXPECTED = Observation(Reason.SERVING, "the app gave the expected answer")


class Stream:
    """Reading and writing never raise: a broken connection reads as an ended one."""

    def __init__(self, sock: socket.socket) -> None:
        self.sock = sock
        self.tls: TlsLayer | None = None
        self._loop = asyncio.get_running_loop()
        self._identified = self._is_spiffe = False
        self.answered = False  # any bytes came, of the handshake too
        self._heard = False  # bytes of the app's own protocol came
        self._ended = False
        self._error: OSError | None = None
        self._rejection: Observation | None = None
        self._early = b""

    async def start_tls(self, client: ClientContext, server_name: str) -> bool:
        """Whether the handshake completed. If not, `refusal` says why."""
        self.tls = TlsLayer(client.context, server_name.removesuffix("."))
        self._identified, self._is_spiffe = client.expires is not None, client.is_spiffe
        self.tls.decrypt(b"")
        while not (self.tls.established or self._ended):
            await self.send(b"")
            await readable(self.sock)
            self._early = self._read()
        objection = None
        if self.tls.established and client.objection is not None:
            objection = client.objection(self.tls.session, server_name)
        if objection:
            fault = faults.WRONG_ID if client.is_spiffe else faults.WRONG_NAME
            self._rejection = fault.because(objection)
            return False
        await self.send(b"")
        return self.tls.established

    async def send(self, data: bytes) -> None:
        try:
            await self._loop.sock_sendall(self.sock, self.encode(data))
        except OSError:
            return  # the next read tells why, and may yet find the app's TLS alert

    def encode(self, data: bytes) -> bytes:
        """What to write to `sock` for `data`. Raises ssl.SSLError if TLS has failed."""
        return self.tls.encrypt(data) if self.tls else data

    async def receive(self) -> bytes:
        """The next bytes, or none at the end."""
        data, self._early = self._early, b""
        while not (data or self._ended):
            await readable(self.sock)  # which always yields, so that a flood cannot starve the loop
            data = self._read()
        return data

    def receive_now(self) -> tuple[bytes, bool]:
        """The bytes that have come, which may be none, and whether they are the last."""
        data, self._early = self._early, b""
        if not (data or self._ended):
            data = self._read()
        return data, self._ended

    def refusal(self) -> Observation | None:
        """The fault, if TLS was refused.

        In TLS 1.3 the app judges the sidecar's certificate after the handshake seems complete,
        so any end before its first byte counts. Read as `unreachable`, one expired certificate
        would restart every pod.
        """
        if self._rejection or self.tls is None or self._heard or not self._ended:
            return self._rejection
        fault = faults.of_handshake(
            self._error, answered=self.answered, identified=self._identified
        )
        return faults.in_spiffe_terms(fault) if self._is_spiffe else fault

    async def finish(self, deadline: float) -> None:
        """Say goodbye and hear the app's. To close with its bytes unread would send a reset."""
        with suppress(OSError):  # TimeoutError is one
            async with asyncio.timeout_at(deadline):
                if self.tls is not None:
                    await self._loop.sock_sendall(self.sock, self.tls.encrypt(last=True))
                self.sock.shutdown(socket.SHUT_WR)
                for _ in range(_LAST_READS):
                    if not await self._loop.sock_recv(self.sock, CHUNK):
                        break

    def _read(self) -> bytes:
        try:
            data = self.sock.recv(CHUNK)
            if data:
                self.answered = True
            else:
                self._ended = True
            if data and self.tls is not None:
                data = self.tls.decrypt(data)
                self._ended = self.tls.closed
        except BlockingIOError:
            return b""
        except OSError as error:  # ssl.SSLError is one
            if faults.is_ours(error):
                raise
            self._ended, self._error, data = True, error, b""
        if data:
            self._heard = True
        return data
