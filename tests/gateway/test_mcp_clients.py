"""The official clients and servers, unmodified, on each transport and in each revision."""

import asyncio
import json
import re
import subprocess

import pytest
from gateways import PATIENCE_SECONDS, ROOT
from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult
from mcp_support import (
    DESK,
    PEERS,
    await_money,
    config,
    content,
    open_shop,
    start_server,
    stdio_command,
)

TOOLS = ("place_order", "order_to_measure", "order_abroad")
ROUTES = pytest.mark.parametrize("route", ["http-http", "http-stdio", "stdio-http", "stdio-stdio"])


async def answer(context, question):
    (wanted,) = question.requested_schema["properties"]
    return ElicitResult(action="accept", content={wanted: {"colour": "red", "size": "big"}[wanted]})


@ROUTES
@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_the_python_client_and_server(start_gateway, tmp_path, route, mode):
    shop, (front, back) = open_shop(), route.split("-")
    if front == "http":
        server = start_gateway(config(shop.source(back), *TOOLS)).url + "/shop"
    else:
        command, *args = stdio_command(tmp_path, shop, back, *TOOLS)
        server = StdioServerParameters(command=command, args=args)
    progress = []
    # Left to choose, the client takes a process that is slow to start for an old server.
    mode = "2026-07-28" if mode == "auto" and route != "http-http" else mode

    async def note(done, total, message):
        progress.append(done)

    async def shop_around():
        async with Client(server, mode=mode, elicitation_callback=answer) as agent:
            assert agent.protocol_version == ("2025-11-25" if mode == "legacy" else "2026-07-28")
            tools = {it.name: it.input_schema for it in (await agent.list_tools()).tools}
            offered = {name for name, it in tools.items() if "holdback_again" in it["properties"]}
            assert offered == set(TOOLS)

            desk = await agent.call_tool("place_order", DESK, progress_callback=note)
            assert desk.structured_content == shop.orders[0]
            read = await agent.call_tool("get_order", {"id": shop.orders[0]["id"]})
            assert read.structured_content == shop.orders[0]

            await agent.call_tool("order_to_measure", DESK)
            await agent.call_tool("order_abroad", DESK | {"region": "Åland", "reference": "mine"})
            over = await agent.call_tool("place_order", {"item": "lamp", "total": "10.01"})
            assert over.is_error
            assert re.search("10.00 USD.*ordered nothing.*Do not call", over.content[0].text)

    asyncio.run(shop_around())
    assert progress == [1, 2]
    assert [it["item"] for it in shop.orders] == ["desk", "big red desk", "desk to Åland"]
    assert len({it["reference"] for it in shop.orders} - {"", "mine"}) == 3


@ROUTES
@pytest.mark.parametrize("era", ["2025", "2026"])
def test_the_javascript_clients_and_servers(start_gateway, tmp_path, route, era):
    shop, (front, back) = open_shop(era), route.split("-")
    tools = ("place_order", "order_as_task")
    if front == "http":
        gateway = start_gateway(config(shop.source(back), *tools))
        target = [gateway.url + "/shop"]
    else:
        target = stdio_command(tmp_path, shop, back, *tools)
    names = ["place_order", "order_as_task", "browse_as_task", "place_order"]
    calls = json.dumps([{"name": name, "arguments": DESK} for name in names])
    agent = ["node", PEERS / "agent.js", era, calls, *target]
    plain, task, unguarded, repeat = json.loads(
        subprocess.check_output(agent, timeout=PATIENCE_SECONDS)
    )
    assert [content(plain), content(task)] == shop.orders
    assert unguarded["content"] == []
    assert repeat["isError"]
    assert content(plain)["id"] in repeat["content"][0]["text"]
    if front == "http":
        await_money(gateway, spent=6000)


def conformance(url, directory):
    """The status of each check, by its scenario."""
    node = subprocess.check_output([ROOT / "scripts/tool", "node-22"], text=True).strip() + "/node"
    suite = [node, PEERS / "node_modules/.bin/conformance", "server", "--suite", "all"]
    subprocess.run([*suite, "--url", url, "--output-dir", directory], timeout=300, check=False)
    return {
        re.sub(r"-\d{4}-\d\d-\d\dT.*", "", path.parent.name): [
            (it["id"], it["status"])
            for it in json.loads(path.read_text())
            if it["status"] != "INFO"
        ]
        for path in directory.glob("*/checks.json")
    }


def test_the_conformance_suite_gives_the_same_results(start_gateway, tmp_path):
    process, url = start_server("node", PEERS / "conforming.js")
    # The tools that stream, ask and hang up are guarded, so that both ways through are compared.
    guarded = ["tool_with_logging", "tool_with_progress", "sampling", "elicitation"]
    recipes = [
        f'{{ name = "{it}", tool = "test_{it}", hold = "money(1, \'USD\')" }}' for it in guarded
    ]
    with process:
        direct = conformance(url, tmp_path / "direct")
        assert len(direct) == 32
        statuses = [status for checks in direct.values() for _, status in checks]
        assert "FAILURE" not in statuses and statuses.count("SUCCESS") >= 44
        for name, extra in [("passed", ""), ("guarded", f"recipes = [{', '.join(recipes)}]")]:
            gateway = start_gateway(f'[upstreams.all]\nmcp = "{url}"\npass = ["*"]\n{extra}')
            assert conformance(gateway.url + "/all", tmp_path / name) == direct
        assert len(gateway.holds()) == len(guarded)
