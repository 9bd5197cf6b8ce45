"""The one way in which a request leaves: sent once, with no redirect, and read within a bound."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from holdback._credentials import Credentials
from holdback._errors import HoldbackError
from holdback._per_loop import PerLoop

# Importing httpx takes as long as the rest of the package, so that waits for the first request.
if TYPE_CHECKING:
    import httpx

# Only connecting: an exchange is bounded as a whole, or a peer could drip bytes for ever.
_TIMEOUT = (10.0, None, None, None)
# httpx inflates whatever it is given at once, and 32 bytes of zstd can stand for a megabyte.
_COMPRESSED_SLICE_BYTES = 32
_LINGER_SECONDS = 0.05


class Http:
    """The host's own client."""

    def __init__(self) -> None:
        self._clients = PerLoop(_new_client)

    def client(self, via: str, credentials: Credentials) -> httpx.AsyncClient:
        own = {
            "supplier": credentials.http,
            "issuer": credentials.client and credentials.client.http,
        }
        return own.get(via) or self._clients.get()

    async def close(self) -> None:
        if client := self._clients.pop():
            await client.aclose()


class Exchange:
    """One of the engine's `http` actions."""

    def __init__(self, request: Mapping[str, Any]) -> None:
        self._request = request
        self._is_built = False
        self._has_dialled = False
        self._has_written = False

    async def send(
        self, http: Http, credentials: Credentials
    ) -> tuple[dict[str, Any], EventStream | None]:
        """The engine's `Response`, and the event stream that it leaves open."""
        request = self._request
        client = http.client(request["via"], credentials)
        built = client.build_request(
            request["method"],
            request["url"],
            headers=[("Accept-Encoding", "identity"), *map(tuple, request["headers"])],
            content=request["body"],
            timeout=_TIMEOUT,
            extensions={"trace": self._trace},
        )
        self._is_built = not client.is_closed
        response = await client.send(built, stream=True, follow_redirects=False)
        self._has_written = True
        stream = EventStream(response, request["limit"])
        media_type = response.headers.get("Content-Type", "").partition(";")[0].strip().lower()
        try:
            piece = await stream.read(whole=media_type != "text/event-stream")
        except BaseException:
            await stream.close()
            raise
        head = {"status": response.status_code, "headers": response.headers.multi_items()}
        return head | piece._asdict(), stream if piece.open else None

    def did_not_start(self, error: Exception) -> bool:
        """Whether it is certain that no byte of the request left.

        The error alone does not show that: a user's transport may retry, and be refused only then.
        """
        import httpx

        unconnected = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
        return not self._has_written and (not self._is_built or self._has_dialled or unconnected)

    async def _trace(self, event: str, details: Mapping[str, Any]) -> None:
        if event.endswith((".connect_tcp.started", ".connect_unix_socket.started")):
            self._has_dialled = True
        # A CONNECT only asks a proxy for a tunnel.
        elif event.endswith(".send_request_headers.started"):
            self._has_written |= details["request"].method != b"CONNECT"


class Piece(NamedTuple):
    body: str
    open: bool
    truncated: bool


class EventStream:
    """A response's body, which is read whole or a few events at a time."""

    def __init__(self, response: httpx.Response, limit: int) -> None:
        self._response = response
        self._chunks = _decoded(response)
        self._limit = limit
        self._buffer = bytearray()

    async def read(self, *, whole: bool = False) -> Piece:
        """Everything up to the last blank line that has come, or to the end."""
        async for chunk in self._chunks:
            searched = max(0, len(self._buffer) - 1)
            self._buffer += chunk
            if not whole and (end := _end_of_events(self._buffer, searched)):
                return Piece(self._take(end), open=True, truncated=False)
            if len(self._buffer) > self._limit:
                break
        await self.close()
        truncated = len(self._buffer) > self._limit
        return Piece(self._take(self._limit), open=False, truncated=truncated)

    async def linger(self) -> None:
        """A server ends a stream just after its last event. Closing first loses the connection."""
        with contextlib.suppress(Exception):
            async with asyncio.timeout(_LINGER_SECONDS):
                await anext(self._chunks, None)

    async def close(self) -> None:
        await self._chunks.aclose()
        await self._response.aclose()

    def _take(self, size: int) -> str:
        text = self._buffer[:size].decode(errors="replace")
        del self._buffer[:size]
        return text


def _end_of_events(buffer: bytearray, start: int) -> int:
    """Where the last blank line ends, or 0. A line ends in CR LF, in LF or in CR."""
    found = max(buffer.rfind(pair, start) for pair in (b"\n\n", b"\n\r", b"\r\r"))
    if found < 0:
        return 0
    return found + (3 if buffer[found + 1 : found + 3] == b"\r\n" else 2)


async def _decoded(response: httpx.Response) -> AsyncGenerator[bytes, None]:
    """A server may compress although it was asked not to."""
    import httpx

    encodings = response.headers.get_list("Content-Encoding", split_commas=True)
    encodings = [it for it in encodings if it.lower() not in ("", "identity")]
    # One of the user's event hooks may have read it all already.
    if encodings and not response.is_stream_consumed:
        if len(encodings) > 1:
            raise HoldbackError("the answer is compressed more than once")
        headers = {"Content-Encoding": encodings[0]}
        response = httpx.Response(200, headers=headers, content=_in_slices(response.aiter_raw()))
    async with contextlib.aclosing(response):
        async for chunk in response.aiter_bytes():
            yield chunk


async def _in_slices(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    async for chunk in chunks:
        for start in range(0, len(chunk), _COMPRESSED_SLICE_BYTES):
            yield chunk[start : start + _COMPRESSED_SLICE_BYTES]


def _new_client() -> httpx.AsyncClient:
    from http.cookiejar import CookieJar, DefaultCookiePolicy

    import httpx

    return httpx.AsyncClient(
        # The engine bounds the work. Idle connections go before servers commonly drop them.
        limits=httpx.Limits(max_keepalive_connections=32, keepalive_expiry=4),
        # One caller's session must not ride along with another's token.
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
    )
