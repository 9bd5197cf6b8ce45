"""A conversation with one MCP server, through the official client and the gate's own HTTP.

Between calls it keeps only what was negotiated, so nothing runs in the background, and each call
has its own credential and client capabilities.
"""

import asyncio
import contextlib
import json
import uuid
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, ClassVar

import httpx
import httpx2
import mcp_types
from mcp import ClientSession
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client
from mcp.shared.dispatcher import CallOptions
from mcp.shared.inbound import mcp_param_headers, x_mcp_header_map
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher

from holdback._errors import NoAnswer
from holdback._gate import http
from holdback._gate.credentials import Credentials
from holdback._gate.drivers.mcp_tap import Tap
from holdback.core.gate import Outcome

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

        tap = Tap(self._carrier, credentials, credential, self._session_id)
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
                tap = Tap(self._carrier, credentials, credential, None)
                await self._converse(tap, greet)
                if not found:
                    status = (await tap.outcome("")).status
                    raise NoAnswer(f"the MCP handshake failed, with HTTP {status}")
                self._negotiated, self._session_id = found[0], tap.session_id
            return self._negotiated

    async def _converse(
        self,
        tap: Tap,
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
