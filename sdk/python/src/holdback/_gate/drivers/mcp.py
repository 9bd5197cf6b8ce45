"""MCP Tasks over Streamable HTTP: the extension, and the core of 2025-11-25."""

import json
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import httpx
import mcp_types

from holdback._errors import InvalidInput, NoAnswer, describe
from holdback._gate.credentials import OAuthClient
from holdback._gate.drivers import Line, Request
from holdback._gate.drivers.client import ClientDriver, Connected, supplier_of
from holdback._gate.drivers.mcp_session import Server
from holdback._gate.http import supplier_url
from holdback._gate.supplier import Supplier
from holdback._gate.tokens import Token
from holdback._json import canonical, compact
from holdback._keys import KeySource, Signer
from holdback.core import Action
from holdback.core.gate import Outcome, View

if TYPE_CHECKING:
    from holdback._gate.gate import Gate

_CORE = "mcp-2025-11-25"
_PROTOCOLS = {"2026-07-28": "mcp", "2025-11-25": _CORE}
_WITH_TASKS: dict[str, Any] = {
    mcp_types.CLIENT_CAPABILITIES_META_KEY: {"extensions": {"io.modelcontextprotocol/tasks": {}}}
}


class Result(NamedTuple):
    """What a tool call has come to."""

    output: mcp_types.CallToolResult | None
    """The tool's result, if it has given one."""
    input_requests: dict[str, Any]
    """What an interrupted task asks, by key. Answer `{"inputResponses": {key: response}}`."""


async def connect(
    gate: "Gate",
    url: str,
    *,
    token: Token | None = None,
    control_token: Token | None = None,
    client: OAuthClient | None = None,
    keys: KeySource | Signer | None = None,
    revision: Literal["2026-07-28", "2025-11-25"] | None = None,
    http: httpx.AsyncClient | None = None,
) -> Supplier:
    """Reads an MCP server's tools, in the newest revision that it speaks. It sends no work.

    The supplier is cooperative if it lists a compensation tool. `keys` pins the keys whose
    receipts count; without it they are those that the tool shows now. `client` revokes the token
    of work that is delegated with an `authority`. Delegate `{"name": tool, "arguments": {...}}`.
    After a restart, connect again to resume.
    """
    if revision is not None and revision not in _PROTOCOLS:
        raise InvalidInput(f"the revision is one of {', '.join(_PROTOCOLS)}")
    url = str(supplier_url(url))
    # Work that is already open keeps the revision that it was sent in.
    servers = {it: Server(url, gate._runtime.http, core=it == _CORE) for it in _PROTOCOLS.values()}
    credentials = Connected(token, control_token, http, client, via=servers)
    for protocol in [_PROTOCOLS[revision]] if revision else servers:
        try:
            await servers[protocol].list_tools(credentials)
            break
        except (httpx.HTTPError, NoAnswer, TimeoutError) as error:
            why = describe(error)
    else:
        raise ConnectionError(f"cannot list the tools at {url}: {why}")
    gate._runtime.protocols.update(servers)
    terms: dict[str, Any] = {"protocol": protocol, "endpoint": url, "supplier": url}
    for name, tool in servers[protocol].tools.items():
        match tool:
            case {"_meta": {"holdback/compensation": extension}}:
                terms["route"] = {"compensation": name}
                return supplier_of(gate, terms, credentials, extension, keys)
    return supplier_of(gate, terms, credentials, None)


class Mcp(ClientDriver[dict[str, Server]]):
    def encode(self, message: Any, follows: View | None = None) -> Request:
        match message:
            case {"name": str(), "arguments": dict(), **rest} if not rest:
                return Request(canonical(dict(message)))
            case {"name": str(name), **rest} if not rest:
                return Request(canonical({"name": name, "arguments": {}}))
            case {"inputResponses": dict(), **rest} if not rest:
                return Request(canonical(dict(message)))
        raise InvalidInput(
            'work for MCP is {"name": tool, "arguments": {...}}, '
            'and an answer is {"inputResponses": {...}}'
        )

    async def call(self, line: Line, action: Action, request: str | None) -> Outcome:
        server, method = self._server(line), action.detail["method"]
        params = json.loads(request or "{}") | action.detail["params"]
        if action.kind == "send":
            await server.check_session(line.credentials)
            # The core forbids asking for a task of a tool that does not offer one.
            execution = server.tools.get(params.get("name"), {}).get("execution") or {}
            if execution.get("taskSupport") not in ("optional", "required"):
                params.pop("task", None)
        credential = "control" if request is None else "work"
        return await server.call(action.ticket, method, params, line.credentials, credential)

    async def fetch(self, line: Line) -> str:
        params: dict[str, Any] = {"taskId": line.view.task_id}
        if line.view.protocol == _CORE:
            method = "tasks/result"
        else:
            method, params["_meta"] = "tasks/get", _WITH_TASKS
        answer = await self._server(line).call("", method, params, line.credentials, "control")
        match json.loads(answer.body):
            case {"result": dict(result)}:
                member = "result" if line.view.protocol == _CORE else "task"
                return compact({"jsonrpc": "2.0", member: result})
            # A task that failed in the protocol has an error in place of a result.
            case {"error": _} if line.view.task == "failed":
                return compact({})
        raise NoAnswer(f"{method} got HTTP {answer.status}, and no result")

    def decode(self, view: View, result: str) -> Result:
        kept = json.loads(result)
        holder = kept.get("task", kept)
        output = holder.get("result")
        if output is None or "content" not in output:
            return Result(None, (output or holder).get("inputRequests") or {})
        return Result(mcp_types.CallToolResult.model_validate(output), {})

    def is_current(self, view: View, decoded: Any) -> bool:
        if view.task_id is None or view.task not in ("completed", "failed"):
            return True
        return decoded is not None and decoded.output is not None

    def question(self, decoded: Any) -> object:
        return (decoded and decoded.input_requests) or None

    def _server(self, line: Line) -> Server:
        return self.client(line)[line.view.protocol]


DRIVER = Mcp()
