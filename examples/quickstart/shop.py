"""A shop with an ordinary HTTP API, which has never heard of Holdback: python shop.py PORT

    POST   /orders              {"item": ..., "reference": ...}
    GET    /orders?reference=
    GET    /orders/ID
    DELETE /orders/ID           voids it

It takes an order for chairs like any other, and then hangs up without answering.
"""

import contextlib
import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

orders: dict[str, dict[str, str]] = {}


class Shop(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        order = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        order |= {"id": f"PO-{len(orders) + 1}", "status": "open"}
        orders[order["id"]] = order
        print(f"{order['id']} placed: {order['item']}", flush=True)
        if "chairs" not in order["item"]:
            self.answer(order)

    def do_GET(self) -> None:
        path, is_search, reference = self.path.partition("?reference=")
        if is_search:
            self.answer([order for order in orders.values() if order["reference"] == reference])
        else:
            self.answer(orders.get(path.removeprefix("/orders/")))

    def do_DELETE(self) -> None:
        if order := orders.get(self.path.removeprefix("/orders/")):
            order["status"] = "void"
            print(f"{order['id']} voided", flush=True)
        self.answer(order)

    def answer(self, value: object) -> None:
        self.send_response_only(404 if value is None else 200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())


if __name__ == "__main__":
    if len(sys.argv) != 2 or not sys.argv[1].isdecimal():
        sys.exit(__doc__)
    server = HTTPServer(("127.0.0.1", int(sys.argv[1])), Shop)
    print(f"listening on http://127.0.0.1:{server.server_port}", flush=True)
    with contextlib.suppress(KeyboardInterrupt):
        server.serve_forever()
