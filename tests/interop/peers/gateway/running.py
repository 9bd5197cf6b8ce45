"""The gateway's process. A test's connection and terms become its configuration."""

import json
import os
import subprocess
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

ROOT = Path(__file__).resolve().parents[4]
BINARY = os.environ.get("HOLDBACK_GATEWAY", ROOT / "target/debug/holdback-gateway")
# The gateway is killed when this pipe closes, so it dies with a peer that a test kills.
LEASH = 'exec 3<&0; "$@" & (read _ <&3; kill -9 $! 2>/dev/null) >/dev/null 2>&1 & exec 2>&-; wait'


class Refused(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Running:
    """`plan` has the budgets, the one upstream and the terms of its one recipe. It is kept beside
    the store, as a configuration is, for the peer that is started next."""

    def __init__(self, config: dict[str, Any]) -> None:
        self._config, self._store = config, Path(config["store"])
        self._saved = self._store.with_name("gateway.json")
        self._process: subprocess.Popen[str] | None = None
        self._lock = threading.Lock()
        self.plan: dict[str, Any] = {"budgets": {}, "upstream": None, "terms": {}}
        self.url = ""
        if self._saved.exists():
            self.change(**json.loads(self._saved.read_text()))

    @property
    def name(self) -> str:
        """Each supplier is an upstream of its own, or one case's call would repeat another's."""
        [url] = (it for key, it in self.plan["upstream"].items() if key in ("a2a", "mcp", "http"))
        return f"at-{urlsplit(url).port}"

    def change(self, **parts: Any) -> None:
        """Starts it again, unless it already runs like that."""
        with self._lock:
            if self._process and self.plan == self.plan | parts:
                return
            self.plan |= parts
            self._saved.write_text(json.dumps(self.plan))
            path = self._store.with_name("gateway.toml")
            settings = self._settings().items()
            path.write_text("".join(f"{k} = {toml(v)}\n" for k, v in settings if v is not None))
            if self._process:
                assert self._process.stdin
                self._process.stdin.close()
                self._process.wait()
            self._process = None
            self._start(path)

    def secret(self, text: str) -> dict[str, str]:
        path = self._store.with_name(f"{uuid.uuid4()}.secret")
        path.write_text(text)
        return {"file": str(path)}

    def _start(self, path: Path) -> None:
        command = ["sh", "-c", LEASH, "sh", BINARY, "run", path]
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        assert process.stderr
        said = []
        for line in process.stderr:
            said.append(line)
            if '"message":"listening"' in line:
                self._process, self.url = process, json.loads(line)["url"]
                threading.Thread(
                    target=sys.stderr.writelines, args=[process.stderr], daemon=True
                ).start()
                return
        raise Refused("other", "".join(said))

    def _settings(self) -> dict[str, Any]:
        upstream = self.plan["upstream"]
        return {
            "store": str(self._store),
            "delegator": "https://buyer.example",
            "listen": "127.0.0.1:0",
            "oversight": self._config.get("oversight"),
            "require_budget": False,
            "budgets": {name: {"limit": it} for name, it in self.plan["budgets"].items()},
            "upstreams": {self.name: upstream | {"recipes": [self._recipe()]}} if upstream else {},
        }

    def _recipe(self) -> dict[str, Any]:
        terms, upstream = self.plan["terms"], self.plan["upstream"]
        amount, currency = terms.get("hold", "10.00 USD").split()
        recipe = {
            "name": "order",
            "tool": "order" if "mcp" in upstream else None,
            "hold": f"money('{amount}', '{currency}')",
            "budget": terms.get("budget"),
            "timeout": duration(terms.get("send_within")),
            "confirm_within": duration(terms.get("confirm_within")),
        }
        return recipe | steps(**self._config["recipe"]) if "http" in upstream else recipe


def steps(url: str, steps: list[str], lease: int | None = None) -> dict[str, Any]:
    def step(name: str, subject: str, **more: str) -> dict[str, str]:
        return {"request": f"POST /{name}", "args": f"{{'subject': {subject}, 'key': key}}", **more}

    declared = {
        "find": step("find", "args.subject", orders="result"),
        "undo": [step("undo", "order")],
        "verify": step("verify", "order", undone="result"),
    }
    return {name: declared[name] for name in steps} | {
        "request": "POST /call",
        "key": "key",
        "refused_statuses": [409],
        "lease": duration(lease),
        # An order that is found after its client gave up is paid for when this has passed.
        "repeat_within": "1s",
        # The gateway pays for an order that is done. One that is to be accepted by hand never is.
        "done": "!args.subject.manual",
    }


def duration(milliseconds: int | None) -> str | None:
    return f"{milliseconds}ms" if milliseconds else None


def toml(value: Any) -> str:
    if isinstance(value, dict):
        members = (f"{json.dumps(k)} = {toml(v)}" for k, v in value.items() if v is not None)
        return "{" + ", ".join(members) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml, value)) + "]"
    return json.dumps(value)


def issuer_of(response: dict[str, Any]) -> str:
    """The gateway takes a token response only from an issuer, so this starts one that gives it."""

    class Issuer(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(response).encode())

    server = HTTPServer(("127.0.0.1", 0), Issuer)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/"
