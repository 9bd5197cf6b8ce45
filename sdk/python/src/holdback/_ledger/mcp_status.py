"""HTTP 403 from a fastmcp server, whose middleware can only give a tool's error.

A tool's error may follow an order, so a buyer keeps its hold. Only a status says that nothing ran.
"""

import contextlib
import functools
from typing import Any

from fastmcp import FastMCP
from fastmcp.server.dependencies import get_http_request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_KEY = "holdback.response"


def install(server: FastMCP) -> None:
    """`server.run` makes its app through `http_app` too."""
    http_app = server.http_app

    @functools.wraps(http_app)
    def with_status(*arguments: Any, **keywords: Any) -> Any:
        app = http_app(*arguments, **keywords)
        app.add_middleware(_HoldingBackTheStatus)
        return app

    server.http_app = with_status  # type: ignore[method-assign]


def forbid(why: str) -> None:
    """Answers the request with 403, unless its status has gone out."""
    if (response := _response()) and not response.has_begun:
        response.refusal = why


async def let_through() -> None:
    """The request will not be forbidden, so its status need not wait for its body."""
    if response := _response():
        await response.begin()


class _Response:
    """An event stream's status is written before the call is looked at, so it is held back."""

    def __init__(self, send: Send) -> None:
        self.refusal: str | None = None
        self.has_begun = False
        self._send = send
        self._start: Message | None = None

    async def send(self, message: Message) -> None:
        if self.refusal is not None:
            return
        if message["type"] == "http.response.start" and not self.has_begun:
            self._start = message
        else:
            await self.begin()
            await self._send(message)

    async def begin(self) -> None:
        start, self._start, self.has_begun = self._start, None, True
        if start:
            await self._send(start)


class _HoldingBackTheStatus:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST":
            return await self._app(scope, receive, send)
        response = scope[_KEY] = _Response(send)
        await self._app(scope, receive, response.send)
        if response.refusal is not None:
            body = {"error": "forbidden", "error_description": response.refusal}
            await JSONResponse(body, 403)(scope, receive, send)


def _response() -> _Response | None:
    with contextlib.suppress(RuntimeError):  # The transport is not HTTP.
        found: _Response | None = get_http_request().scope.get(_KEY)
        return found
    return None
