"""An HTTP proxy on loopback that loses what it is told to, by hanging up."""

import contextlib
import http.client
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Request(NamedTuple):
    method: str
    path: str
    headers: dict[str, str]
    body: bytes

    def __str__(self) -> str:
        return f"{self.method} {self.path} {self.body.decode()}"


class LossyProxy(ThreadingHTTPServer):
    """A `call` is any text in a request's method, path or body, such as "POST /v1/refunds"."""

    def __init__(self, upstream_port: int) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self._upstream_port = upstream_port
        self._lock = threading.Lock()
        self._requests_to_lose: list[str] = []
        self._answers_to_lose: list[str] = []
        self._lost: list[Request] = []
        self._delivered: list[Request] = []

    def lose_request(self, call: str) -> None:
        """The next such call does not arrive."""
        self._requests_to_lose.append(call)

    def lose_answer(self, call: str) -> None:
        """The next such call is carried out, and its caller never hears."""
        self._answers_to_lose.append(call)

    def deliver_late(self) -> None:
        """The request that was lost last arrives after all."""
        self._deliver(self._lost.pop())

    def delivered(self, call: str) -> int:
        return sum(call in str(request) for request in self._delivered)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        threading.Thread(target=self.serve_forever, args=[0.05]).start()
        try:
            yield
        finally:
            self.shutdown()
            self.server_close()

    def relay(self, request: Request) -> tuple[int, str, bytes] | None:
        if self._take(self._requests_to_lose, request):
            self._lost.append(request)
            return None
        answer = self._deliver(request)
        return None if self._take(self._answers_to_lose, request) else answer

    def _deliver(self, request: Request) -> tuple[int, str, bytes]:
        self._delivered.append(request)
        upstream = http.client.HTTPConnection("127.0.0.1", self._upstream_port)
        with contextlib.closing(upstream):
            upstream.request(request.method, request.path, request.body, request.headers)
            answer = upstream.getresponse()
            return answer.status, answer.getheader("Content-Type", ""), answer.read()

    def _take(self, calls: list[str], request: Request) -> bool:
        with self._lock:
            for call in calls:
                if call in str(request):
                    calls.remove(call)
                    return True
        return False


class _Handler(BaseHTTPRequestHandler):
    server: LossyProxy

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = self.server.relay(Request(self.command, self.path, dict(self.headers), body))
        if answer is None:
            return
        status, content_type, content = answer
        self.send_response_only(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST
