"""A shop on the official Python MCP server, which knows nothing of Holdback.

Usage: shop.py BOOKS stdio | http. Over HTTP it prints its address, and ends with its input.
BOOKS is a file of JSON lines. The item decides how an order goes: see `place_order`.
"""

import json
import os
import socket
import sys
import threading
import uuid
from pathlib import Path
from typing import Annotated, Any

import anyio
import uvicorn
from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
from pydantic import BaseModel, Field

BOOKS = Path(sys.argv[1])
shop = MCPServer("Shop", log_level="ERROR")


def write(**entry: Any) -> None:
    with BOOKS.open("a") as books:
        books.write(json.dumps(entry) + "\n")


def entries() -> list[dict[str, Any]]:
    return [json.loads(line) for line in BOOKS.read_text().splitlines()]


def orders() -> dict[str, dict[str, Any]]:
    return {it["order"]["id"]: it["order"] for it in entries() if "order" in it}


def place(item: str, total: str, reference: str) -> dict[str, Any]:
    order = {"id": f"o-{uuid.uuid4().hex[:12]}", "item": item, "total": total}
    order |= {"reference": reference, "status": "placed"}
    write(order=order)
    return order


@shop.tool()
async def place_order(item: str, total: str, ctx: Context, reference: str = "") -> dict[str, Any]:
    """Orders an item."""
    write(received=ctx.request_context.params)
    if item == "sold out":
        return {"status": "out_of_stock"}
    await ctx.report_progress(1, 2)
    order = place(item, total, reference)
    if item == "broken":
        raise RuntimeError("The printer is on fire.")
    while item == "slow" and not any("go" in it for it in entries()):
        await anyio.sleep(0.02)
    await ctx.report_progress(2, 2)
    write(finished=order["id"])
    return order


class Colour(BaseModel):
    colour: str


class Size(BaseModel):
    size: str


def ask_colour() -> Elicit[Colour]:
    return Elicit("Which colour?", Colour)


def ask_size(first: Annotated[Colour, Resolve(ask_colour)]) -> Elicit[Size]:
    return Elicit(f"Which size, in {first.colour}?", Size)


@shop.tool()
def order_to_measure(
    item: str,
    total: str,
    first: Annotated[Colour, Resolve(ask_colour)],
    second: Annotated[Size, Resolve(ask_size)],
    reference: str = "",
) -> dict[str, Any]:
    """Asks two questions, one after the other, and then orders."""
    return place(f"{second.size} {first.colour} {item}", total, reference)


@shop.tool()
def order_abroad(
    item: str,
    total: str,
    region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})],
    reference: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Reference"})] = "",
) -> dict[str, Any]:
    """Wants two of its arguments in headers too."""
    return place(f"{item} to {region}", total, reference)


@shop.tool(annotations={"readOnlyHint": True})
def find_orders(reference: str) -> dict[str, Any]:
    """Lists the orders that were placed under a reference."""
    return {"orders": [it for it in orders().values() if it["reference"] == reference]}


@shop.tool(annotations={"readOnlyHint": True})
def list_orders() -> dict[str, Any]:
    """Lists every order."""
    return {"orders": list(orders().values())}


@shop.tool(annotations={"readOnlyHint": True})
def get_order(id: str) -> dict[str, Any]:
    """Reads one order."""
    return orders()[id]


@shop.tool()
def cancel_order(id: str) -> dict[str, Any]:
    """Cancels an order."""
    order = orders()[id] | {"status": "cancelled"}
    write(order=order, cancel=id)
    return order


@shop.tool()
def wire_money(total: str) -> dict[str, Any]:
    """Sends money, for good."""
    return place("wire", total, "")


def serve() -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    threading.Thread(target=lambda: (sys.stdin.read(), os._exit(0))).start()
    config = uvicorn.Config(shop.streamable_http_app(), log_level="critical")
    uvicorn.Server(config).run([listener])


if __name__ == "__main__":
    shop.run() if sys.argv[2] == "stdio" else serve()
