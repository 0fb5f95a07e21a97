"""The tunnel's copying, with more bytes than any socket's buffer holds."""

import asyncio
import random
import socket

from sidecar.transport.stream import Stream
from sidecar.transport.tunnel import tunnel


async def test_it_loses_nothing_when_either_side_is_slow_to_read_and_passes_on_the_end():
    request, reply = (random.Random(seed).randbytes(2_000_000) for seed in (1, 2))
    near, far = socket.socketpair()
    near.setblocking(False)
    app_reader, app = await asyncio.open_connection(sock=far)
    with near:
        async with tunnel(Stream(near)) as address:
            library_reader, library = await asyncio.open_unix_connection(address.sockaddr)
            library.write(request)
            app.write(reply)
            await asyncio.sleep(0.1)
            assert app.transport.get_write_buffer_size() > 1_000_000, "the tunnel read ahead"
            assert await app_reader.readexactly(len(request)) == request
            app.close()
            assert await library_reader.read() == reply
            library.close()
