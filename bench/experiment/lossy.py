"""A link in front of a supplier, which loses the first answer of each trial that asks for that."""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator

import httpx

from bench.experiment.hosting import listen
from bench.experiment.tool import LOST_AT_SUPPLIER

# A trial's id names its timing, and is in the request that sends its work.
_EVENT = re.compile(rf'"([\w-]+\.{LOST_AT_SUPPLIER}\.[\w.]+)"'.encode())
_TIMED_OUT = b"HTTP/1.1 504 Gateway Timeout\r\ncontent-length: 0\r\nconnection: close\r\n\r\n"
_CHUNK = 1 << 16


@contextlib.asynccontextmanager
async def lossy(url: str, tool: httpx.AsyncClient) -> AsyncIterator[str]:
    """Gives the address that stands for `url`. It relays bytes, and so knows no protocol."""
    behind = httpx.URL(url)
    seen: set[bytes] = set()

    async def relay(client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        server, to_server = await asyncio.open_connection(behind.host, behind.port)
        doomed: bytes | None = None

        async def requests() -> None:
            nonlocal doomed
            while chunk := await client.read(_CHUNK):
                if (found := _EVENT.search(chunk)) and found[1] not in seen:
                    seen.add(doomed := found[1])
                to_server.write(chunk)

        async def answers() -> None:
            while chunk := await server.read(_CHUNK):
                if doomed:
                    await tool.post(f"/lose_answer/{doomed.decode()}")
                    return to_client.write(_TIMED_OUT)
                to_client.write(chunk)

        with contextlib.closing(to_client), contextlib.closing(to_server):
            directions = [asyncio.create_task(it()) for it in (requests, answers)]
            await asyncio.wait(directions, return_when=asyncio.FIRST_COMPLETED)
            for it in directions:
                it.cancel()
            # A connection that was reset is one that has ended.
            await asyncio.gather(*directions, return_exceptions=True)

    listener, address = listen()
    with contextlib.closing(await asyncio.start_server(relay, sock=listener)):
        yield address + behind.path.rstrip("/")
