"""A payment provider that takes a key twice, and refunds whenever it is asked."""

import json
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Provider(ThreadingHTTPServer):
    """`mishaps[step]` befalls that step's next run: given the step, it says what to answer."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/"
        self.charges = []
        self.mishaps = {}
        self.runs = Counter()
        self.refunds_are_pending = False
        self.lists = lambda charge, key: charge["key"] == key
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Buyers get killed."""

    def take(self, step, subject, key=None):
        self.runs[step] += 1
        perform = lambda: getattr(self, step)(subject, key)  # noqa: E731
        return self.mishaps.pop(step, lambda perform: (200, perform()))(perform)

    def call(self, request, key):
        self.charges.append({"id": len(self.charges), "key": key, "refunds": 0, "refunded": False})
        self.charges[-1]["total"] = request.get("total")
        return self.charges[-1]

    def price(self, order, key):
        return order["total"]

    def find(self, request, key):
        return [charge for charge in self.charges if self.lists(charge, key)]

    def undo(self, order, key):
        charge = self.charges[order["id"]]
        charge.update(refunds=charge["refunds"] + 1, refunded=not self.refunds_are_pending)

    def verify(self, order, key):
        return self.charges[order["id"]]["refunded"]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, value = self.server.take(self.path.strip("/"), **request)
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def answer_lost(perform):
    perform()
    return 504, None


def request_lost(perform):
    return 504, None
