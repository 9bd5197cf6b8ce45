"""The downstream system, whose log is the ground truth.

It does not block a voided key, so only a ledger can keep a late order from standing.
"""

import json
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Entry(NamedTuple):
    at: float
    """Unix milliseconds."""
    event: str
    key: str
    item: str


class Erp(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.log = []
        self.open = {}
        # Called with each item, to keep its order in flight.
        self.in_flight = lambda item: None
        # Called for each post to /pause, which is answered when it returns.
        self.paused = lambda: None
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def take(self, event, key=None, item=None):
        if event == "place":
            self.in_flight(item)
        elif event == "pause":
            self.paused()
        with self._lock:
            if event == "place":
                self.open[key] = item
            elif event == "void":
                self.open.pop(key, None)
            if event != "is-open":
                self.log.append(Entry(time.time() * 1000, event, key, item))
            return key in self.open

    def events(self, item):
        return [entry.event for entry in self.log if entry.item == item]

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # Callers get killed.
            super().handle_error(request, client_address)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        if len(request := self.rfile.read(length)) < length:
            raise ConnectionError
        body = json.dumps(self.server.take(self.path[1:], **json.loads(request))).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
