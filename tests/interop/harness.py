"""Starts the programs in peers/, and speaks to them."""

import contextlib
import functools
import itertools
import json
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import Future
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PEERS = Path(__file__).with_name("peers")
LANGUAGES = ("python", "js", "go")
PATIENCE = 120


@functools.cache
def program(language):
    """A peer's command line. It runs in sdk/js, where Node finds the package and its peers."""
    if language == "python":
        return [sys.executable, PEERS / "peer.py"]
    if language == "gateway":
        return [sys.executable, PEERS / "gateway/peer.py"]
    if language == "js":
        subprocess.run(["make", "-s", "-C", ROOT / "sdk/js", "node_modules/.ready"], check=True)
        return ["node", "--input-type=module", "--eval", (PEERS / "peer.mjs").read_text()]
    # The examples' module depends on the SDK as a user's does.
    built = ROOT / "out/peer-go"
    build = ["go", "-C", ROOT / "examples/go", "build", "-o", built, *PEERS.glob("go/*.go")]
    subprocess.run(build, check=True)
    return [built]


def until(what, probe, patience=PATIENCE, pause=0.05):
    deadline = time.monotonic() + patience
    while not (found := probe()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(pause)
    return found


class Refused(Exception):
    def __init__(self, code, message, detail=None):
        super().__init__(f"{code}: {message}")
        self.code, self.detail = code, detail or {}


class Peer:
    """A process that can be killed and started again. Its standard error goes to `log`.

    `language` may also be the command line of any other program that speaks as the peers do.
    """

    def __init__(self, language, log=None, **config):
        self.language, self._config, self._log = language, config, log
        self._lock = threading.Lock()
        self._ids = itertools.count(1)
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        command_line = self.language if isinstance(self.language, list) else program(self.language)
        with self._lock:
            self._ready = Future()
            self._pending = {0: self._ready}
            self._process = subprocess.Popen(
                [*command_line, json.dumps(self._config)],
                cwd=ROOT / "sdk/js",
                pass_fds=[self._config["fd"]] if "fd" in self._config else [],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
            )
            reading = (self._process, self._pending)
            threading.Thread(target=self._read, args=reading, daemon=True).start()

    def kill(self):
        self._process.kill()
        self._process.wait()
        with self._lock, contextlib.suppress(OSError):
            self._process.stdin.close()

    @property
    def has_exited(self):
        return self._process.poll() is not None

    @property
    def is_ready(self):
        return self._ready.done() and not self.has_exited

    def ready(self):
        self._ready.result(PATIENCE)
        return self

    def do(self, command, **fields):
        answer = Future()
        with self._lock:
            id = next(self._ids)
            self._pending[id] = answer
            try:
                line = json.dumps({"id": id, "do": command, **fields}) + "\n"
                self._process.stdin.write(line.encode())
                self._process.stdin.flush()
            except (OSError, ValueError):
                raise Refused("exited", self.language) from None
        return answer.result(PATIENCE)

    def _read(self, process, pending):
        with process.stdout:
            for line in process.stdout:
                answer = json.loads(line)
                if "error" in answer:
                    refusal = Refused(answer["error"], answer["message"], answer.get("detail"))
                    pending.pop(answer["id"]).set_exception(refusal)
                else:
                    pending.pop(answer["id"]).set_result(answer.get("ok"))
        with self._lock:
            for unanswered in pending.values():
                unanswered.set_exception(Refused("exited", self.language))


class Buyer(Peer):
    def __init__(self, language, store, worker=True, log=None, **more):
        super().__init__(language, log, role="buyer", store=str(store), worker=worker, **more)


class Supplier(Peer):
    """The socket stays here, so a supplier that is started again has the same address."""

    def __init__(
        self, language, store, key, erp, streaming=True, lease_ms=600_000, log=None, **more
    ):
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=512)
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}/"
        served = {"fd": self._listener.fileno(), "url": self.url, "streaming": streaming}
        ledger = {"store": str(store), "key": str(key), "erp": erp.url, "lease_ms": lease_ms}
        super().__init__(language, log, role="supplier", **served, **ledger, **more)

    def __exit__(self, *_):
        self.kill()
        self._listener.close()
