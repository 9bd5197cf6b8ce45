"""MCP's Tasks extension on fastmcp, and the buyers of both revisions."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import Any

import fastmcp
import httpx
from fastmcp_tasks import TasksExtension
from fastmcp_tasks.client import call_tool_task

import holdback
import holdback.mcp
from bench.experiment.agent import from_arguments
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
        async def with_cleanup(event: str) -> None:
            await agent.with_cleanup(event)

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

    async def plain(event: str) -> Order:
        task = await call_tool_task(client, "order", {"event": event})

        async def terminal_status() -> str:
            return (await task.wait()).status

        return Plain("mcp", task.cancel, terminal_status)

    # Python's client has no tasks in this revision. The server keeps no session.
    async def core(method: str, **params: object) -> Any:
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return (await http.post(core_urls["plain"], json=request)).json()["result"]

    async def plain_core(event: str) -> Order:
        created = await core("tools/call", name="order", arguments={"event": event}, task={})
        id = created["task"]["taskId"]

        async def terminal_status() -> str:
            while (status := (await core("tasks/get", taskId=id))["status"]) == "working":
                await asyncio.sleep(POLL_SECONDS)
            return str(status)

        return Plain(CORE, lambda: core("tasks/cancel", taskId=id), terminal_status)

    async with (
        fastmcp.Client(urls["plain"]) as client,
        httpx.AsyncClient(headers=_CORE_HEADERS, timeout=None) as http,
    ):
        yield {
            ("mcp", "plain"): plain,
            ("mcp", "holdback"): await gated(urls, "mcp"),
            (CORE, "plain"): plain_core,
            (CORE, "holdback"): await gated(core_urls, CORE),
        }


if __name__ == "__main__":
    asyncio.run(serve())
