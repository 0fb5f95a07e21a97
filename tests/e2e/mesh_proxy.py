"""Stands in for a mesh's proxy, inside a pod: `mesh_proxy.py SETTINGS`, where those are JSON.

It starts late, as a real one does while it waits for its image and its certificate. Then it
forwards what iptables redirects to it, and answers the probes that were moved to its agent.
"""

import asyncio
import json
import os
import signal
import socket
import sys
import time
from contextlib import closing, suppress

SO_ORIGINAL_DST = 80


async def copy(reader, writer):
    with closing(writer), suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)


async def forward(reader, writer):
    address = writer.get_extra_info("socket").getsockopt(socket.SOL_IP, SO_ORIGINAL_DST, 16)
    host, port = socket.inet_ntoa(address[4:8]), int.from_bytes(address[2:4], "big")
    with closing(writer), suppress(OSError):
        from_app, to_app = await asyncio.open_connection(host, port)
        await asyncio.gather(copy(reader, to_app), copy(from_app, writer))


async def passes(handler, host):
    """Runs a probe's own handler. A gRPC probe only connects."""
    try:
        reader, writer = await asyncio.open_connection(host, handler["port"])
        with closing(writer):
            if "path" not in handler:
                return True
            writer.write(f"GET {handler['path']} HTTP/1.0\r\n\r\n".encode())
            return b" 200 " in await reader.readline()
    except OSError:
        return False


async def main(settings):
    async def answer(reader, writer):
        with closing(writer), suppress(OSError, EOFError):
            request = await reader.readuntil(b"\r\n\r\n")
            handler = settings["probes"].get(request.split()[1].decode())
            ok = handler is None or await passes(handler, writer.get_extra_info("sockname")[0])
            writer.write(f"HTTP/1.0 {200 if ok else 500} -\r\nContent-Length: 0\r\n\r\n".encode())

    await asyncio.start_server(forward, "0.0.0.0", settings["inbound_port"])
    agent = await asyncio.start_server(answer, "0.0.0.0", settings["agent_port"])
    await agent.serve_forever()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    given = json.loads(sys.argv[1])
    time.sleep(given["delay"])
    asyncio.run(main(given))
