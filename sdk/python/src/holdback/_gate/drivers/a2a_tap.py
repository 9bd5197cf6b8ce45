"""Carries one of a2a-sdk's requests over the gate's own HTTP, and keeps the raw answer."""

from collections.abc import AsyncIterator

import httpx
from a2a.client.transports import ClientTransport, JsonRpcTransport, RestTransport
from a2a.client.transports.http_helpers import parse_sse_stream
from a2a.compat.v0_3.jsonrpc_transport import CompatJsonRpcTransport
from a2a.compat.v0_3.rest_transport import CompatRestTransport
from a2a.types import AgentCard

from holdback._errors import NoAnswer, describe
from holdback._gate import http
from holdback._gate.drivers import Line, a2a_spelling
from holdback.core.gate import Outcome

_TRANSPORTS = {
    ("a2a", "JSONRPC"): JsonRpcTransport,
    ("a2a", a2a_spelling.REST): RestTransport,
    ("a2a-0.3", "JSONRPC"): CompatJsonRpcTransport,
    ("a2a-0.3", a2a_spelling.REST): CompatRestTransport,
}


class Tap(httpx.AsyncBaseTransport, httpx.AsyncByteStream):
    def __init__(self, line: Line, credential: str) -> None:
        self._line = line
        self._credential = credential
        self._response: httpx.Response | None = None
        self._failure: Exception | None = None
        self._head = bytearray()
        self._size = 0

    def transport(self) -> ClientTransport:
        view = self._line.view
        client = httpx.AsyncClient(transport=self, trust_env=False)
        kind = _TRANSPORTS[view.protocol, view.detail["binding"]]
        made: ClientTransport = kind(client, AgentCard(), view.detail["endpoint"])
        return made

    async def outcome(self, ticket: str) -> Outcome:
        """The whole body, or the first event of a stream."""
        response = self._response
        if response is None:
            raise self._failure or NoAnswer("a2a-sdk could not write the message")
        media_type = response.headers.get("Content-Type", "").lower()
        if response.is_success and media_type.startswith("text/event-stream"):
            async for _, data in parse_sse_stream(httpx.Response(200, content=bytes(self._head))):
                if data:
                    return http.outcome_of(ticket, response, data)
            raise self._failure or NoAnswer("the stream ended before its first event")
        if self._failure:
            raise self._failure
        return http.outcome_of(ticket, response, self._head.decode(errors="replace"))

    @property
    def was_cut(self) -> bool:
        return isinstance(self._failure, httpx.TransportError)

    def forget(self) -> None:
        self._head.clear()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        whole = http.relayed(
            request.method, request.url, request.headers, request.content, self._credential
        )
        try:
            self._response = await self._line.http.open(whole, self._line.credentials)
        except Exception as error:
            self._failure = error
            raise NoAnswer(describe(error)) from None
        media_type = {"Content-Type": self._response.headers.get("Content-Type", "")}
        return httpx.Response(self._response.status_code, headers=media_type, stream=self)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        assert self._response
        try:
            async for chunk in self._response.aiter_bytes():
                # Artifacts pile up in memory, so the bound is on the stream as a whole.
                self._size += len(chunk)
                http.check_size(self._size)
                self._head += chunk
                yield chunk
        except Exception as error:
            self._failure = error
            raise NoAnswer(describe(error)) from None

    async def aclose(self) -> None:
        if self._response:
            await self._response.aclose()
