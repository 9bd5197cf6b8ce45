"""Suppliers that are only a script: each test says what a method answers, and reads what was asked.

They share no code with Holdback or with any protocol's SDK.
"""

import json
import socket
import sys
import threading
import time
import uuid
from collections.abc import Iterable, Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import MappingProxyType
from typing import NamedTuple

import jwt
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from harness import until
from jwt.algorithms import OKPAlgorithm

URI = "urn:holdback:compensation:v1"
BUYER = "https://buyer.example"
SUPPLIER = "https://supplier.example"
CARD = "/.well-known/agent-card.json"


class Call(NamedTuple):
    method: str
    """JSON-RPC's, or the path of a GET."""
    params: dict
    headers: dict
    """By names in lower case."""
    id: object
    at: float


class Http(NamedTuple):
    """An answer that is not a JSON-RPC result."""

    status: int
    body: bytes = b""
    headers: Mapping = MappingProxyType({})


class Events(NamedTuple):
    """JSON-RPC results, as an event stream."""

    results: Iterable


class Error(NamedTuple):
    code: int


HANG_UP = object()


class Script(ThreadingHTTPServer):
    """`answers[method]` is an answer, or a function from the call to one."""

    request_queue_size = 512

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/"
        self.answers = {}
        self.log = []
        self.over = threading.Event()
        self.connections = set()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.over.set()
        self.stop()

    def stop(self):
        """From now on, a connection is refused."""
        self.shutdown()
        self.server_close()
        for connection in list(self.connections):
            try:
                connection.shutdown(socket.SHUT_RDWR)
            except OSError:
                continue

    def calls(self, method):
        return [call for call in self.log if call.method == method]

    def first(self, method):
        return until(f"{method} is called", lambda: self.calls(method))[0]

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):  # Callers give up, and get killed.
            super().handle_error(request, client_address)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle(self):
        self.server.connections.add(self.connection)
        self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        super().handle()

    def do_GET(self):
        self.answer(self.path, {}, None, Http(404))

    def do_DELETE(self):
        self.send(Http(405))

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        unknown = Error(-32601) if "id" in request else Http(202)
        self.answer(request["method"], request.get("params", {}), request.get("id"), unknown)

    def answer(self, method, params, id, unknown):
        headers = {name.lower(): ", ".join(self.headers.get_all(name)) for name in self.headers}
        call = Call(method, params, headers, id, time.monotonic())
        self.server.log.append(call)
        answer = self.server.answers.get(method, unknown)
        match answer(call) if callable(answer) else answer:
            case Http() as response:
                self.send(response)
            case Error(code):
                self.send(as_json(rpc(id, error={"code": code, "message": "No."})))
            case Events(results):
                self.stream(rpc(id, result=result) for result in results)
            case result if result is HANG_UP:
                self.close_connection = True
            case result:
                self.send(as_json(result if self.command == "GET" else rpc(id, result=result)))

    def send(self, response):
        self.send_response(response.status)
        for name, value in {"Content-Length": len(response.body), **response.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(response.body)

    def stream(self, messages):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Connection", "close")
        self.end_headers()
        for message in messages:
            self.wfile.write(f": a comment\r\n\r\ndata: {json.dumps(message)}\r\n\r\n".encode())

    def log_message(self, *_):
        pass


def rpc(id, **content):
    return {"jsonrpc": "2.0", "id": id, **content}


def as_json(value, status=200, **headers):
    return Http(status, json.dumps(value).encode(), {"Content-Type": "application/json", **headers})


def in_turn(*answers):
    """Each answer once, and then the last for ever."""
    left = list(answers)

    def answer(call):
        next = left.pop(0) if len(left) > 1 else left[0]
        return next(call) if callable(next) else next

    return answer


def token(scope="", lasts=3600):
    """A bearer token that can be read. Nobody verifies it."""
    claims = {"scope": scope, "exp": int(time.time() + lasts), "jti": str(uuid.uuid4())}
    return jwt.encode(claims, "a secret that is of no use to anyone", "HS256")


def task(state, id="t-1", text=None, **more):
    artifacts = [{"artifactId": "a", "parts": [{"text": text}]}] if text else []
    status = {"state": f"TASK_STATE_{state.upper()}"}
    return {"id": id, "contextId": "c-1", "status": status, "artifacts": artifacts, **more}


class Signing(Script):
    def __init__(self, port=0):
        super().__init__(port)
        self.key = Ed25519PrivateKey.generate()
        jwk = OKPAlgorithm.to_jwk(self.key.public_key(), as_dict=True) | {"kid": "k"}
        self.extension = {"issuer": SUPPLIER, "keys": {"keys": [jwk]}, "ledger": "l-1"}

    def receipt(self, envelope, task_id):
        claims = {"iss": SUPPLIER, "aud": BUYER, "sub": envelope["delegation"], "iat": 1, "seq": 1}
        claims |= {"task": task_id, "outcome": "no_compensation_required", "effects": []}
        header = {"typ": "holdback-receipt+jwt", "kid": "k"}
        return {"receipt": jwt.encode(claims, self.key, "EdDSA", header)}


class Agent(Signing):
    """An A2A 1.0 agent whose one task works until it is cancelled, and which then signs for it."""

    def __init__(self, port=0):
        super().__init__(port)
        self.state = "working"
        self.on_work = lambda call: {"task": task(self.state)}
        interface = {"url": self.url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
        self.card = {
            "name": "Scripted",
            "supportedInterfaces": [interface],
            "capabilities": {"extensions": [{"uri": URI, "params": self.extension}]},
        }
        self.answers = {
            CARD: lambda call: self.card,
            "SendMessage": self.take_message,
            "GetTask": lambda call: task(self.state, call.params["id"]),
            "CancelTask": self.cancel,
            "ListTasks": {"tasks": []},
        }

    def make_stock(self):
        """It has never heard of Holdback."""
        self.card["capabilities"]["extensions"] = []

    def work(self):
        return [call for call in self.calls("SendMessage") if not asks_to_undo(call)]

    def take_message(self, call):
        if not asks_to_undo(call):
            return self.on_work(call) if callable(self.on_work) else self.on_work
        message = call.params["message"]
        [task_id] = message.get("referenceTaskIds", [None])
        metadata = {URI: self.receipt(message["metadata"][URI], task_id)}
        return {"message": {"messageId": "m", "role": "ROLE_AGENT", "metadata": metadata}}

    def cancel(self, call):
        self.state = "canceled"
        return task(self.state, call.params["id"])


def asks_to_undo(call):
    return call.params["message"].get("metadata", {}).get(URI, {}).get("compensate", False)


class ToolServer(Signing):
    """An MCP server of 2025-11-25, with sessions and tasks, and with no `ping`."""

    META = "holdback/compensation"

    def __init__(self, port=0):
        super().__init__(port)
        self.session = "s-1"
        self.state = "working"
        self.on_work = {"content": [{"type": "text", "text": "ordered"}]}
        schema = {"type": "object"}
        tools = [
            {"name": "order", "inputSchema": schema, "execution": {"taskSupport": "optional"}},
            {"name": "holdback_compensate", "inputSchema": schema},
        ]
        tools[1]["_meta"] = {self.META: self.extension}
        in_session = {
            "tools/list": lambda call: {"tools": tools},
            "tools/call": self.take_call,
            "tasks/get": lambda call: self.task(),
            "tasks/cancel": self.cancel,
        }
        self.answers = {method: self.within_session(it) for method, it in in_session.items()}
        self.answers["initialize"] = self.greet

    def greet(self, call):
        tasks = {"cancel": {}, "requests": {"tools": {"call": {}}}}
        result = {
            "protocolVersion": "2025-11-25",
            "capabilities": {"tools": {}, "tasks": tasks},
            "serverInfo": {"name": "Scripted", "version": "1"},
        }
        return as_json(rpc(call.id, result=result), **{"Mcp-Session-Id": self.session})

    def within_session(self, answer):
        def checked(call):
            if call.headers.get("mcp-session-id") == self.session:
                return answer(call)
            error = {"code": -32000, "message": "Bad Request: No valid session ID provided"}
            return as_json(rpc(None, error=error), 400)

        return checked

    def task(self):
        times = dict.fromkeys(["createdAt", "lastUpdatedAt"], "2026-01-01T00:00:00Z")
        return {"taskId": "t-1", "status": self.state, "ttl": None, **times}

    def work(self):
        """The calls that got as far as the tool."""
        calls = [call for call in self.calls("tools/call") if call.params["name"] == "order"]
        return [call for call in calls if call.headers.get("mcp-session-id") == self.session]

    def take_call(self, call):
        if call.params["name"] == "order":
            return self.on_work(call) if callable(self.on_work) else self.on_work
        receipt = self.receipt(call.params["_meta"][self.META], "t-1")
        return {"content": [], "_meta": {self.META: receipt}}

    def cancel(self, call):
        self.state = "cancelled"
        return self.task()
