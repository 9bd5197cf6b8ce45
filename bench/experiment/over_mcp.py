"""MCP's Tasks extension on fastmcp, and the buyers of both revisions."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator
from typing import Any

import fastmcp
import httpx
from fastmcp_tasks import TasksExtension
from fastmcp_tasks.client import call_tool_task

import holdback
import holdback.mcp
from bench.experiment.agent import Caller, from_arguments
from bench.experiment.buyer import POLL_SECONDS, Buy, Gated, Order, Plain
from bench.experiment.hosting import announce_and_wait, listen, serving

CORE = "mcp-2025-11-25"
_CORE_HEADERS = {
    "Accept": "application/json, text/event-stream",
    "MCP-Protocol-Version": "2025-11-25",
}
_TASKS_AT_ONCE = 100

fastmcp.settings.check_for_updates = "off"


async def serve() -> None:
    plain, gated = fastmcp.FastMCP("plain"), fastmcp.FastMCP("holdback")
    async with from_arguments() as agent, contextlib.AsyncExitStack() as stack:

        @plain.tool(name="order", task=True)
        async def with_cleanup(event: str, reference: str = "") -> None:
            await agent.with_cleanup(event, Caller(reference=reference))

        @holdback.mcp.Guard(gated, agent.ledger).tool(name="order", task=True)
        async def under_ledger(event: str) -> None:
            await agent.under_ledger(event)

        urls = {}
        for server in (plain, gated):
            server.add_extension(TasksExtension(name=server.name, concurrency=_TASKS_AT_ONCE))
            listener, url = listen()
            await stack.enter_async_context(serving(server.http_app(), listener))
            urls[server.name] = f"{url}/mcp"
        await announce_and_wait(urls)


@contextlib.asynccontextmanager
async def buyers(
    gate: holdback.Gate, urls: dict[str, str], core_urls: dict[str, str]
) -> AsyncIterator[dict[tuple[str, str], Buy]]:
    async def gated(supplier_urls: dict[str, str], protocol: str) -> Buy:
        supplier = await holdback.mcp.connect(
            gate, supplier_urls["holdback"], revision="2025-11-25" if protocol == CORE else None
        )
        return lambda event: Gated.send(
            supplier, event, {"name": "order", "arguments": {"event": event}}
        )

    async def plain(client: fastmcp.Client[Any], event: str) -> Order:
        task = await call_tool_task(client, "order", {"event": event})

        async def terminal_status() -> str:
            return (await task.wait()).status

        return Plain("mcp", task.cancel, terminal_status)

    # Python's client has no tasks in this revision. The server keeps no session.
    async def core(url: str, method: str, **params: object) -> Any:
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        answer = (await http.post(url, json=request)).raise_for_status().json()
        if "error" in answer:
            raise RuntimeError(answer["error"]["message"])
        return answer["result"]

    async def plain_core(url: str, event: str) -> Order:
        created = await core(url, "tools/call", name="order", arguments={"event": event}, task={})
        id = created["task"]["taskId"]

        async def terminal_status() -> str:
            while (status := (await core(url, "tasks/get", taskId=id))["status"]) == "working":
                await asyncio.sleep(POLL_SECONDS)
            return str(status)

        return Plain(CORE, lambda: core(url, "tasks/cancel", taskId=id), terminal_status)

    async with (
        fastmcp.Client(urls["plain"]) as direct,
        fastmcp.Client(urls["gateway"]) as through_gateway,
        httpx.AsyncClient(headers=_CORE_HEADERS, timeout=None) as http,
    ):
        yield {
            ("mcp", "plain"): functools.partial(plain, direct),
            ("mcp", "gateway"): functools.partial(plain, through_gateway),
            ("mcp", "holdback"): await gated(urls, "mcp"),
            (CORE, "plain"): functools.partial(plain_core, core_urls["plain"]),
            (CORE, "gateway"): functools.partial(plain_core, core_urls["gateway"]),
            (CORE, "holdback"): await gated(core_urls, CORE),
        }


if __name__ == "__main__":
    asyncio.run(serve())
