"""A conversation with one MCP server, through the official client and the gate's own HTTP.

Between calls it keeps only what was negotiated, so nothing runs in the background, and each call
has its own credential and client capabilities.
"""

import asyncio
import contextlib
import json
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any, ClassVar

import httpx
import httpx2
import mcp_types
from mcp import ClientSession
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client
from mcp.shared.dispatcher import CallOptions
from mcp.shared.inbound import mcp_param_headers, x_mcp_header_map
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher

from holdback._gate import http
from holdback._gate.credentials import Credentials, NoAnswer
from holdback.core import HttpRequest
from holdback.core.gate import Outcome

# What httpx adds to any request. The client that really sends it adds its own.
_DEFAULT_HEADERS = ("accept-encoding", "connection", "content-length", "host", "user-agent")
_TOOL_PAGES = 100

_Negotiated = mcp_types.InitializeResult | mcp_types.DiscoverResult


class _Call(mcp_types.Request[dict[str, Any], str]):
    pass


class _TaskCall(_Call):
    name_param: ClassVar[str | None] = "taskId"


class _UniqueIds(JSONRPCDispatcher[Any]):
    """Each client counts from 1, and a session gives a response to whoever last used its id."""

    async def send_raw_request(
        self,
        method: str,
        params: Mapping[str, Any] | None,
        opts: CallOptions | None = None,
        **more: Any,
    ) -> dict[str, Any]:
        unique: CallOptions = {**(opts or {}), "request_id": str(uuid.uuid4())}
        return await super().send_raw_request(method, params, unique, **more)


class Server:
    def __init__(self, url: str, carrier: http.Http, *, core: bool) -> None:
        self.url = url
        self.tools: dict[str, dict[str, Any]] = {}
        self._carrier = carrier
        self._core = core
        self._negotiated: _Negotiated | None = None
        self._session_id: str | None = None
        self._negotiating = asyncio.Lock()

    async def list_tools(self, credentials: Credentials) -> None:
        params: dict[str, Any] = {}
        for _ in range(_TOOL_PAGES):
            answer = await self.call("", "tools/list", params, credentials, "work")
            try:
                page = json.loads(answer.body)["result"]
                self.tools.update((tool["name"], tool) for tool in page["tools"])
            except (ValueError, LookupError, TypeError):
                raise NoAnswer(f"tools/list got HTTP {answer.status}, and no tools") from None
            if not page.get("nextCursor"):
                return
            params = {"cursor": page["nextCursor"]}
        raise NoAnswer(f"the list of tools has more than {_TOOL_PAGES} pages")

    async def check_session(self, credentials: Credentials) -> None:
        """Finds out that a session has expired before a call that cannot be repeated does."""
        if self._session_id:
            await self.call("", "ping", {}, credentials, "work")

    async def call(
        self,
        ticket: str,
        method: str,
        params: Mapping[str, Any],
        credentials: Credentials,
        credential: str,
    ) -> Outcome:
        negotiated = await self._negotiate(credentials, credential)
        capabilities = params.get("_meta", {}).get(mcp_types.CLIENT_CAPABILITIES_META_KEY, {})
        kind = _TaskCall if "taskId" in params and not self._core else _Call

        async def ask(session: ClientSession) -> None:
            session.adopt(negotiated)
            await session.send_request(kind(method=method, params=dict(params)), mcp_types.Result)

        tap = _Tap(self._carrier, credentials, credential, self._session_id)
        headers = self._mirrored(params) if method == "tools/call" and not self._core else {}
        await self._converse(tap, ask, capabilities.get("extensions"), headers)
        outcome = await tap.outcome(ticket)
        in_session = self._session_id is not None and self._session_id == tap.session_id
        if in_session and outcome.status == httpx.codes.NOT_FOUND:
            self._negotiated = self._session_id = None
        return outcome

    def _mirrored(self, call: Mapping[str, Any]) -> dict[str, str]:
        """The arguments that a tool's schema wants in headers too. Its server insists on them."""
        schema = self.tools.get(call.get("name", ""), {}).get("inputSchema")
        return mcp_param_headers(x_mcp_header_map(schema), call.get("arguments", {}))

    async def _negotiate(self, credentials: Credentials, credential: str) -> _Negotiated:
        found: list[_Negotiated] = []

        async def greet(session: ClientSession) -> None:
            if self._core:
                result = await session.initialize()
                # Its answer shows that the notification before it has gone out.
                await session.send_ping()
                found.append(result)
            else:
                found.append(await session.discover())

        async with self._negotiating:
            if self._negotiated is None:
                tap = _Tap(self._carrier, credentials, credential, None)
                await self._converse(tap, greet)
                if not found:
                    status = (await tap.outcome("")).status
                    raise NoAnswer(f"the MCP handshake failed, with HTTP {status}")
                self._negotiated, self._session_id = found[0], tap.session_id
            return self._negotiated

    async def _converse(
        self,
        tap: "_Tap",
        talk: Callable[[ClientSession], Awaitable[None]],
        extensions: dict[str, Any] | None = None,
        headers: dict[str, str] | None = None,
    ) -> None:
        headers = (headers or {}) | ({MCP_SESSION_ID: tap.session_id} if tap.session_id else {})
        async with (
            httpx2.AsyncClient(transport=tap, headers=headers, trust_env=False) as client,
            streamable_http_client(
                self.url,
                http_client=client,
                terminate_on_close=False,
                max_sse_event_size=http.BODY_BYTES,
            ) as (read, write),
            ClientSession(dispatcher=_UniqueIds(read, write), extensions=extensions) as session,
        ):
            # The client raises for a refusal or an odd answer, and makes up errors of its own.
            # The component reads what really came.
            with contextlib.suppress(Exception):
                await talk(session)


class _Tap(httpx2.AsyncBaseTransport):
    """Carries the client's requests over the gate's own HTTP, and keeps the latest raw answer."""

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
        headers = [pair for pair in request.headers.items() if pair[0] not in _DEFAULT_HEADERS]
        body = request.content.decode() or None
        whole = HttpRequest(request.method, str(request.url), headers, body, self._credential)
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
