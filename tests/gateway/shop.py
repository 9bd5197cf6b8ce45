"""A shop with a plain HTTP API, which knows nothing of Holdback and keeps its own books."""

import contextlib
import json
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

Answer = tuple[int, Any]

RECIPE = """
[budgets.agents]
limit = "500.00 USD"

[upstreams.shop]
http = "SHOP"
pass = ["POST /quotes", { request = "POST /orders/{id}/notes", when = "!has(args.rush)" }]
UPSTREAM

[[upstreams.shop.recipes]]
name = "order"
request = "POST /orders"
budget = "agents"
hold = "money(args.total, 'USD')"
key = "reference"
done = "order.status == 'placed'"
refused = "result.status == 'out_of_stock'"
price = "money(order.total, 'USD')"
find = { request = "GET /orders", args = "{'reference': key}", orders = "result.orders" }
undo = [{ request = "POST /orders/{order.id}/cancel", repeatable = true }]
verify = { request = "GET /orders/{order.id}", undone = "result.status == 'cancelled'" }
"""


@dataclass
class Request:
    method: str
    target: str
    headers: Message
    body: bytes

    def __str__(self) -> str:
        return f"{self.method} {self.target}"

    @property
    def path(self) -> str:
        return urlsplit(self.target).path

    @property
    def args(self) -> dict[str, Any]:
        if self.body and self.headers.get_content_type() == "application/json":
            return dict(json.loads(self.body, parse_float=str))
        return dict(parse_qsl(self.body.decode() or urlsplit(self.target).query))


@dataclass
class Pause:
    """A request waits here, once it has been carried out."""

    reached: threading.Event = field(default_factory=threading.Event)
    resume: threading.Event = field(default_factory=threading.Event)


class Server(ThreadingHTTPServer):
    """Notes every request, and answers by `answer`. With no answer, it hangs up. Bytes are
    sent as an event stream."""

    request_queue_size = 256

    def __init__(self, answer: Callable[[Request], Answer | None]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answer = answer
        self.requests: list[Request] = []

    def got(self, call: str) -> list[Request]:
        """The requests with this method and path."""
        return [it for it in self.requests if f"{it.method} {it.path}" == call]

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        threading.Thread(target=self.serve_forever, args=[0.02]).start()
        try:
            yield
        finally:
            self.shutdown()
            self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Gateways are killed in the middle of their requests."""


class Shop(Server):
    """It ignores repeated keys, as many do: every `POST /orders` is an order."""

    def __init__(self) -> None:
        super().__init__(self._answer)
        self.orders: list[dict[str, Any]] = []
        self.fenced: set[str] = set()
        self.most_owed = 0
        self.faults: dict[str, list[Any]] = {}
        self._lock = threading.Lock()

    def config(self, recipe: str = "", upstream: str = "", top: str = "") -> str:
        """Each argument is more lines for that part."""
        return top + RECIPE.replace("SHOP", self.url).replace("UPSTREAM", upstream) + recipe

    def fail(self, call: str, *faults: Any) -> None:
        """The next such calls each meet one: "lose request", "lose answer", a `Pause`, or an
        answer to give instead."""
        self.faults.setdefault(call, []).extend(faults)

    def standing(self) -> list[dict[str, Any]]:
        return [it for it in self.orders if it["status"] == "placed"]

    def owed(self) -> int:
        """In cents."""
        return int(sum(Decimal(str(it["total"])) for it in self.standing()) * 100)

    def _answer(self, request: Request) -> Answer | None:
        with self._lock:
            faults = self.faults.get(f"{request.method} {request.path}")
            fault = faults.pop(0) if faults else None
            if fault == "lose request" or isinstance(fault, tuple):
                return fault if isinstance(fault, tuple) else None
            answer = json.loads(json.dumps(self._carry_out(request)))
        if isinstance(fault, Pause):
            fault.reached.set()
            fault.resume.wait()
        return None if fault == "lose answer" else answer

    def _carry_out(self, request: Request) -> Answer:
        known = {it["id"]: it for it in self.orders}
        match request.method, request.path.split("/")[1:]:
            case "POST", ["orders"] if request.args.get("item") == "unobtainium":
                return 200, {"status": "out_of_stock"}
            case "POST", ["orders"] if request.args.get("reference") in self.fenced:
                return 409, {"error": "that reference is closed"}
            case "POST", ["fences"]:
                self.fenced.add(request.args["reference"])
                return 200, {"closed": True}
            case "POST", ["orders"]:
                id = f"order-{len(self.orders) + 1}"
                self.orders.append({**request.args, "id": id, "status": "placed"})
                self.most_owed = max(self.most_owed, self.owed())
                return 201, self.orders[-1]
            case "GET", ["orders"]:
                wanted = request.args.items()
                return 200, {"orders": [it for it in self.orders if wanted <= it.items()]}
            case "GET", ["orders", id] if id in known:
                return 200, known[id]
            case "POST", ["orders", id, "cancel"] if id in known:
                known[id]["status"] = "cancelled"
                return 200, known[id]
            case "POST", ["quotes"] | ["orders", _, "notes"]:
                return 200, {"total": "40.00"}
        return 404, {"error": "no such thing"}


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        request = Request(self.command, self.path, self.headers, self.rfile.read(length))
        self.server.requests.append(request)
        if (answer := self.server.answer(request)) is None:
            self.close_connection = True
            return
        is_stream = isinstance(answer[1], bytes)
        content = answer[1] if is_stream else json.dumps(answer[1]).encode()
        self.send_response_only(answer[0])
        self.send_header("Content-Type", "text/event-stream" if is_stream else "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Set-Cookie", "session=the-gateways")
        self.send_header("Shop-Request", str(len(self.server.requests)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_PUT = do_DELETE = do_POST
