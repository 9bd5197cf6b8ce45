"""A shop on the official MCP server. It knows nothing of Holdback.

Usage: python shop.py DIRECTORY. It keeps its books in DIRECTORY/shop.db, and prints its address.
While DIRECTORY/jam exists, the answers to its orders are stuck on the way.
"""

import os
import socket
import sqlite3
import sys
import threading
from pathlib import Path
from typing import Any

import anyio
import uvicorn
from mcp.server.mcpserver import MCPServer

SCHEMA = """
CREATE TABLE orders (id INTEGER PRIMARY KEY, item, total, reference, status DEFAULT 'placed');
CREATE TABLE visits (id INTEGER PRIMARY KEY, tool, order_id, status);
"""

directory = Path(sys.argv[1])
books = sqlite3.connect(directory / "shop.db", isolation_level=None)
books.row_factory = sqlite3.Row
books.executescript(SCHEMA)
shop = MCPServer("Shop", log_level="ERROR")


def visit(tool: str, order_id: int | None) -> dict[str, Any]:
    order = dict(books.execute("SELECT * FROM orders WHERE id = ?", [order_id]).fetchone())
    books.execute("INSERT INTO visits VALUES (NULL, ?, ?, ?)", [tool, order_id, order["status"]])
    return order


@shop.tool()
async def place_order(item: str, total: str, reference: str = "") -> dict[str, Any]:
    """Orders an item, for a total in dollars."""
    insert = "INSERT INTO orders (item, total, reference) VALUES (?, ?, ?)"
    order = visit("place_order", books.execute(insert, [item, total, reference]).lastrowid)
    while (directory / "jam").exists():
        await anyio.sleep(0.1)
    return order


@shop.tool()
async def cancel_order(id: int) -> dict[str, Any]:
    """Cancels an order."""
    books.execute("UPDATE orders SET status = 'cancelled' WHERE id = ?", [id])
    return visit("cancel_order", id)


@shop.tool()
async def get_order(id: int) -> dict[str, Any]:
    """Reads an order."""
    return visit("get_order", id)


@shop.tool()
async def find_orders(reference: str) -> dict[str, Any]:
    """Lists the orders that were placed under a reference."""
    found = books.execute("SELECT * FROM orders WHERE reference = ?", [reference])
    return {"orders": [dict(order) for order in found]}


def end_with_the_demo() -> None:
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    threading.Thread(target=end_with_the_demo).start()
    uvicorn.Server(uvicorn.Config(shop.streamable_http_app(), log_level="critical")).run([listener])
