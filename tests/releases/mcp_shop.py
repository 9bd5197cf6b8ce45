"""An MCP server on standard input and output, whose books are orders.json.

A command's holds name no port, so a store that was recorded with it can be taken up anywhere.
"""

import json
import sys
from pathlib import Path

BOOKS = Path("orders.json")


def call(tool, arguments):
    orders = json.loads(BOOKS.read_text())
    if tool == "find":
        return {"orders": [it for it in orders.values() if it["key"] == arguments["key"]]}
    if tool == "order":
        id = f"order-{len(orders) + 1}"
        orders[id] = arguments | {"id": id, "stands": True}
    else:
        id = arguments["id"]
    if tool == "cancel":
        orders[id]["stands"] = False
    if tool != "get":
        (draft := BOOKS.with_suffix(".new")).write_text(json.dumps(orders, indent=1) + "\n")
        draft.replace(BOOKS)
    return None if arguments.get("hang") else orders[id]


def answer(method, params):
    if method == "initialize":
        return {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}}
    if method == "tools/list":
        return {"tools": [{"name": it} for it in ("order", "find", "cancel", "get")]}
    content = call(params["name"], params["arguments"])
    return content and {"content": [], "structuredContent": content}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request and (result := answer(request["method"], request.get("params"))):
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
