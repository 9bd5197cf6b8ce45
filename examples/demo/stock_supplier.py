"""A supplier that has never heard of Holdback: an A2A agent in two branches, and an order API.

It prints its port. Each line on its standard input makes its gateway lose the answer to the next
order, and it ends when that input does.
"""

import asyncio
import socket
import sys
from collections.abc import Callable
from pathlib import Path

import uvicorn
from a2a.helpers import new_data_part
from a2a.server.agent_execution import RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore
from erp import Erp
from serving import Agent, card, mount
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class Sales(Agent):
    """Files each order under the customer's reference, if the message has one."""

    def __init__(self, erp: Erp, branch: str) -> None:
        self._erp, self._branch = erp, branch

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message
        updater = await self.begin(context, event_queue)
        reference = str(dict(context.message.metadata.items()).get("reference", updater.task_id))
        self._erp.place(self._branch, context.get_user_input(), reference)
        if orders := self._erp.orders_under(reference):
            await updater.add_artifact([new_data_part(orders[0])])
            await updater.complete()
        else:
            await updater.reject()  # The reference is barred.


class Gateway:
    """When told to, it passes an order on, and answers that it timed out."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self.loses_next_answer = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not (self.loses_next_answer and scope.get("method") == "POST"):
            return await self._app(scope, receive, send)
        self.loses_next_answer = False

        async def discard(message: Message) -> None:
            pass

        await self._app(scope, receive, discard)
        await Response(status_code=504)(scope, receive, send)


def order_api(erp: Erp) -> Mount:
    def route(method: str, path: str, handle: Callable[..., object], status: int = 200) -> Route:
        async def endpoint(request: Request) -> Response:
            if not erp.introspect(request.headers.get("authorization", "").removeprefix("Bearer ")):
                return Response(status_code=401)
            return JSONResponse(handle(**request.path_params, **request.query_params), status)

        return Route(path, endpoint, methods=[method])

    routes = [
        route("GET", "/orders", erp.orders_under),
        route("GET", "/orders/{order}", erp.answer_enquiry),
        route("POST", "/orders/{order}/void", erp.ask_to_void, status=202),
        route("PUT", "/barred/{reference}", erp.bar),
    ]
    return Mount("/api", routes=routes)


async def main(directory: Path) -> None:
    erp = Erp(directory)
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    routes = [order_api(erp)]
    for branch in ("north", "south"):
        about = card(f"http://127.0.0.1:{port}/{branch}/", "procure")
        handler = DefaultRequestHandler(Sales(erp, branch), InMemoryTaskStore(), about)
        routes.append(mount(f"/{branch}", handler, erp))
    gateway = Gateway(Starlette(routes=routes))
    server = uvicorn.Server(uvicorn.Config(gateway, log_level="warning"))
    serving = asyncio.create_task(server.serve([listener]))

    print(port, flush=True)
    while await asyncio.to_thread(sys.stdin.readline):
        gateway.loses_next_answer = True
        print("done", flush=True)
    server.should_exit = True
    await serving


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1])))
