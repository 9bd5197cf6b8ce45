"""Shops on the official MCP servers, and clients that say exactly what a test wants said."""

import functools
import itertools
import json
import os
import queue
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import httpx
from gateways import PATIENCE_SECONDS, binary, http, until, whole

PEERS = Path(__file__).with_name("mcp_peers")
OLD, NEW = "2025-11-25", "2026-07-28"
DESK = {"item": "desk", "total": "30.00"}
SLOW = {"item": "slow", "total": "30.00"}
TOKENS = {"ANN": "the-token-of-ann-0123456789", "BOB": "the-token-of-bob-0123456789"}
CALLERS = """
[callers.ann]
token = { env = "ANN" }
[callers.bob]
token = { env = "BOB" }
"""

Json = dict[str, Any]


def start_server(*command: str | Path) -> tuple[subprocess.Popen[str], str]:
    """Gives the first line that it prints. It ends when this process does, with its input."""
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    assert process.stdout
    return process, process.stdout.readline().strip()


class Shop:
    """The server `python`, `2025` or `2026`, and its own books."""

    def __init__(self, kind: str) -> None:
        self._directory = tempfile.TemporaryDirectory()
        self._books = Path(self._directory.name, "books")
        program = [sys.executable, "shop.py"] if kind == "python" else ["node", f"shop-{kind}.js"]
        self._command = [program[0], str(PEERS / program[1]), str(self._books)]
        self.command = [*self._command, "stdio"]

    @functools.cached_property
    def url(self) -> str:
        self._process, url = start_server(*self._command, "http")
        return url

    def source(self, transport: str) -> str:
        """The line of a configuration that names it."""
        if transport == "http":
            return f'mcp = "{self.url}"'
        return f"command = {json.dumps(self.command)}"

    def clear(self) -> Self:
        self._books.write_text("")
        return self

    def entries(self, kind: str) -> list[Any]:
        lines = self._books.read_text().split("\n")[:-1]
        return [entry[kind] for entry in map(json.loads, lines) if kind in entry]

    @property
    def orders(self) -> list[Json]:
        return list({it["id"]: it for it in self.entries("order")}.values())

    @property
    def statuses(self) -> list[str]:
        return [it["status"] for it in self.orders]

    def await_order(self) -> Json:
        return until(lambda: self.orders, "an order")[0]

    def go(self) -> None:
        """Lets the answers to slow orders leave."""
        with self._books.open("a") as books:
            books.write('{"go": true}\n')


_shops = functools.cache(Shop)


def open_shop(kind: str = "python") -> Shop:
    return _shops(kind).clear()


def config(source: str, *tools: str, top: str = "", recipe: str = "") -> str:
    """A budget of 100.00 USD, and a recipe for each of `tools`, or else for `place_order`."""
    text = f"""{top}
[budgets.agents]
limit = "100.00 USD"

[upstreams.shop]
{source}
pass = ["find_*", "list_*", "get_order", "browse_as_task"]
"""
    for tool in tools or ["place_order"]:
        text += f"""
[[upstreams.shop.recipes]]
name = "{tool}"
tool = "{tool}"
budget = "agents"
hold = "money(args.total, 'USD')"
key = "reference"
done = "order.status == 'placed'"
refused = "result.status == 'out_of_stock'"
lease = "1s"
find = {{ tool = "find_orders", args = "{{'reference': key}}", orders = "result.orders" }}
undo = [{{ tool = "cancel_order", args = "{{'id': order.id}}", repeatable = true }}]
verify.tool = "get_order"
verify.args = "{{'id': order.id}}"
verify.undone = "result.status == 'cancelled'"
{recipe}
"""
    return text


def stdio_command(
    directory: Path, shop: Shop, transport: str, *tools: str, **more: str
) -> list[str]:
    """What goes in a client's settings."""
    source = shop.source("http") if transport == "http" else ""
    path = directory / "stdio.toml"
    path.write_text(whole(config(source, *tools, **more)))
    return [str(binary()), "stdio", str(path), *([] if source else ["--", *shop.command])]


def await_money(gateway: Any, *, held: int = 0, spent: int = 0, token: str | None = None) -> None:
    def has_settled() -> bool:
        budget = gateway.budget("agents", token)
        return (budget["held"], budget["spent"]) == (held, spent)

    until(has_settled, f"{held} to be held and {spent} spent")


def content(response: Json) -> Json:
    """What a tool's result says, of a JSON-RPC response or of the result alone."""
    result = response.get("result", response)
    assert "content" in result and not result.get("isError"), response
    return json.loads(result["content"][0]["text"])


def refusal(response: Json) -> Json:
    holder = response["error"]["data"] if "error" in response else response["result"]["_meta"]
    assert "error" in response or response["result"]["isError"]
    return holder["holdback/refusal"]


class Speaker:
    """Writes requests in one revision."""

    def __init__(self, revision: str, tasks: bool) -> None:
        self.revision, self.tasks = revision, tasks
        self._ids = itertools.count(1)

    def message(self, method: str, **params: Any) -> Json:
        if self.revision == NEW:
            capabilities: Json = {"elicitation": {"form": {}}}
            if self.tasks:
                capabilities["extensions"] = {"io.modelcontextprotocol/tasks": {}}
            params["_meta"] = params.get("_meta", {}) | {
                "io.modelcontextprotocol/protocolVersion": NEW,
                "io.modelcontextprotocol/clientCapabilities": capabilities,
            }
        elif self.tasks and params.get("name", "").endswith("_as_task"):
            params["task"] = {}
        return {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}

    def order(self, arguments: Json, tool: str = "place_order") -> Json:
        return self.message("tools/call", name=tool, arguments=arguments)

    def greet(self) -> None:
        if self.revision == OLD:
            info = {"name": "test", "version": "1"}
            self.ask("initialize", protocolVersion=OLD, capabilities={}, clientInfo=info)
            self.notify("notifications/initialized")

    def ask(self, method: str, **params: Any) -> Json:
        return self.exchange(self.message(method, **params))

    def call(self, tool: str, arguments: Json, **params: Any) -> Json:
        return self.ask("tools/call", name=tool, arguments=arguments, **params)

    def exchange(self, message: Json) -> Json:
        raise NotImplementedError

    def notify(self, method: str, **params: Any) -> None:
        raise NotImplementedError


class Wire(Speaker):
    """A client over Streamable HTTP."""

    def __init__(self, url: str, revision: str = NEW, *, token: str = "", tasks: bool = False):
        super().__init__(revision, tasks)
        self.url = url
        self.headers = {
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
            "MCP-Protocol-Version": revision,
        } | ({"Authorization": f"Bearer {token}"} if token else {})
        self.greet()

    def headers_for(self, message: Json) -> dict[str, str]:
        if self.revision == OLD:
            return self.headers
        name = message["params"].get("name") or message["params"].get("taskId")
        named = {"Mcp-Name": name} if name else {}
        return self.headers | {"Mcp-Method": message["method"]} | named

    def post(self, message: Json, headers: dict[str, str] = {}) -> httpx.Response:  # noqa: B006
        headers = self.headers_for(message) | headers
        return http().post(self.url, content=json.dumps(message), headers=headers)

    def exchange(self, message: Json) -> Json:
        response = self.post(message)
        if session := response.headers.get("Mcp-Session-Id"):
            self.headers["Mcp-Session-Id"] = session
        *_, last = messages(response)
        assert last.get("id") == message["id"], last
        return last

    def notify(self, method: str, **params: Any) -> None:
        assert self.post({"jsonrpc": "2.0", "method": method, "params": params}).status_code == 202

    def begin(self, message: Json) -> socket.socket:
        """Sends a request and reads nothing, so that the test can hang up."""
        url, body = httpx.URL(self.url), json.dumps(message)
        headers = self.headers_for(message) | {"Host": f"{url.host}:{url.port}"}
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        text = f"POST {url.path} HTTP/1.1\r\n{head}Content-Length: {len(body)}\r\n\r\n{body}"
        connection = socket.create_connection((url.host, url.port), PATIENCE_SECONDS)
        connection.sendall(text.encode())
        return connection


def hang_up(connection: socket.socket) -> None:
    """Returns once the other end has seen that."""
    with connection:
        connection.shutdown(socket.SHUT_WR)
        while connection.recv(65536):
            pass


def messages(response: httpx.Response) -> Iterator[Json]:
    if not response.headers["Content-Type"].startswith("text/event-stream"):
        yield response.json()
        return
    for line in response.text.splitlines():
        if line.startswith("data: {"):
            yield json.loads(line.removeprefix("data: "))


class Lines(Speaker):
    """A client over stdio."""

    def __init__(self, command: list[str], revision: str = NEW, *, tasks: bool = False) -> None:
        super().__init__(revision, tasks)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=self._log)
        self._heard: queue.Queue[bytes] = queue.Queue()
        threading.Thread(target=self._listen, daemon=True).start()
        self.greet()

    def _listen(self) -> None:
        for line in self.process.stdout or ():
            self._heard.put(line)
        self._heard.put(b"")

    def write(self, line: Json | bytes) -> None:
        assert self.process.stdin
        self.process.stdin.write(
            (line if isinstance(line, bytes) else json.dumps(line).encode()) + b"\n"
        )
        self.process.stdin.flush()

    def read(self) -> Json:
        line = self._heard.get(timeout=PATIENCE_SECONDS)
        assert line, f"the gateway has exited:\n{self.log}"
        return json.loads(line)

    def exchange(self, message: Json) -> Json:
        self.write(message)
        while "method" in (response := self.read()):
            pass
        assert response["id"] == message["id"], response
        return response

    def notify(self, method: str, **params: Any) -> None:
        self.write({"jsonrpc": "2.0", "method": method, "params": params})

    def leave(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()

    def wait(self) -> int:
        return self.process.wait(PATIENCE_SECONDS)

    @property
    def log(self) -> str:
        return os.pread(self._log.fileno(), 1 << 20, 0).decode()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        print(self.log)
        assert "panicked" not in self.log
