"""Carries the MCP client's requests over the gate's own HTTP, and keeps the latest raw answer."""

import json
from collections.abc import AsyncIterator

import httpx
import httpx2
from mcp.client.streamable_http import MCP_SESSION_ID

from holdback._errors import NoAnswer
from holdback._gate import http
from holdback._gate.credentials import Credentials
from holdback.core.gate import Outcome


class Tap(httpx2.AsyncBaseTransport):
    def __init__(
        self, carrier: http.Http, credentials: Credentials, credential: str, session_id: str | None
    ) -> None:
        self.session_id = session_id
        self._carrier = carrier
        self._credentials = credentials
        self._credential = credential
        self._answer: _Answer | None = None
        self._failure: Exception | None = None

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        # Nothing listens for the server's own messages. A GET that resumes an answer goes through.
        if request.method == "GET" and "last-event-id" not in request.headers:
            return httpx2.Response(httpx.codes.METHOD_NOT_ALLOWED)
        whole = http.relayed(
            request.method, request.url, request.headers, request.content, self._credential
        )
        try:
            response = await self._carrier.open(whole, self._credentials)
        except Exception as error:
            self._failure = error
            return httpx2.Response(httpx.codes.BAD_GATEWAY)
        self.session_id = self.session_id or response.headers.get(MCP_SESSION_ID)
        answer = _Answer(response)
        # The acknowledgement of a notification answers no call.
        if response.status_code != httpx.codes.ACCEPTED:
            self._answer = answer
        # With no Location, there is no redirect to follow.
        shown = {k: v for k, v in response.headers.items() if k in ("content-type", MCP_SESSION_ID)}
        return httpx2.Response(response.status_code, headers=shown, stream=answer)

    async def outcome(self, ticket: str) -> Outcome:
        if self._answer is None:
            raise self._failure or NoAnswer("the MCP server sent no response")
        return await self._answer.outcome(ticket)


class _Answer(httpx2.AsyncByteStream):
    def __init__(self, response: httpx.Response) -> None:
        self._response = response
        self._body = bytearray()
        self._failure: Exception | None = None

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in self._response.aiter_bytes():
                self._body += chunk
                http.check_size(len(self._body))
                yield chunk
        except Exception as error:
            self._failure = error

    async def aclose(self) -> None:
        await self._response.aclose()

    async def outcome(self, ticket: str) -> Outcome:
        """The whole body or, of a stream, the event that is the response."""
        response = self._response
        if self._failure:
            raise self._failure
        if not response.headers.get("Content-Type", "").lower().startswith("text/event-stream"):
            return http.outcome_of(ticket, response, self._body.decode(errors="replace"))
        headers = {"Content-Type": "text/event-stream"}
        request = httpx2.Request("POST", str(response.url))
        replay = httpx2.Response(200, headers=headers, content=bytes(self._body), request=request)
        async for event in httpx2.EventSource(replay, max_event_size=http.BODY_BYTES):
            if event.data and "method" not in json.loads(event.data):
                return http.outcome_of(ticket, response, event.data)
        raise NoAnswer("the stream ended before its response")
