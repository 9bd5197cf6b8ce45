"""MCP over Streamable HTTP: the Tasks extension, and the core of 2025-11-25."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Unpack

import httpx
import mcp_types

from holdback._credentials import Credentials, OAuthClient, Token
from holdback._errors import InvalidInput
from holdback._gate import supplier
from holdback._gate.recipe import Recipe
from holdback._gate.supplier import Rules, Supplier
from holdback._host import Access
from holdback._keys import KeySource, Signer

if TYPE_CHECKING:
    from holdback._gate.gate import Gate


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
    scopes: Token | Sequence[str] | None = None,
    keys: KeySource | Signer | None = None,
    revision: Literal["2026-07-28", "2025-11-25"] | None = None,
    http: httpx.AsyncClient | None = None,
    moved_from: str | None = None,
    recipe: Recipe | None = None,
    **rules: Unpack[Rules],
) -> Supplier:
    """Reads an MCP server's tools, in the newest revision that it speaks. It sends no work.

    The supplier is cooperative if it lists a compensation tool. `keys` pins the keys whose
    receipts count; without it they are those that the tool shows now. MCP declares no scopes, so a
    token is judged only against `require`. The rest is as for `Gate.connect`. Delegate
    `{"name": tool, "arguments": {...}}`.
    """
    access = Access(Credentials(token, control_token, http, client), scopes)
    address = {"mcp": {"url": _normalised(url), "revision": revision}}
    moved_from = moved_from and _normalised(moved_from)
    name = gate._recipes.declare(recipe)
    return await supplier.connect(gate._host, address, access, keys, rules, moved_from, name)


async def resume(
    gate: "Gate",
    url: str,
    *,
    token: Token | None = None,
    control_token: Token | None = None,
    client: OAuthClient | None = None,
    http: httpx.AsyncClient | None = None,
    recipe: Recipe | None = None,
) -> None:
    """After a restart, lets the open work at `url` go on, even if the server is down just now."""
    access = Access(Credentials(token, control_token, http, client))
    address = {"mcp": {"url": _normalised(url), "resume_only": True}}
    await supplier.connect(gate._host, address, access, recipe=gate._recipes.declare(recipe))


def _normalised(url: str) -> str:
    """Open holds are matched by it, however its host's name or port was spelled."""
    try:
        return str(httpx.URL(url.strip()))
    except httpx.InvalidURL:
        raise InvalidInput("the supplier's URL is malformed") from None


def read_result(fields: Mapping[str, Any]) -> Result:
    output = fields.get("output")
    return Result(None if output is None else _output(output), fields.get("input_requests") or {})


def _output(fields: dict[str, Any]) -> mcp_types.CallToolResult:
    """A block or a member that mcp_types cannot read is left out, and not the whole paid result."""
    content = fields.get("content")
    blocks = content if isinstance(content, list) else []
    readable = {name: value for name, value in fields.items() if _is_valid({name: value})}
    readable["content"] = [block for block in blocks if _is_valid({"content": [block]})]
    return mcp_types.CallToolResult.model_validate(readable)


def _is_valid(fields: dict[str, Any]) -> bool:
    try:
        mcp_types.CallToolResult.model_validate({"content": [], **fields})
    except ValueError:
        return False
    return True
