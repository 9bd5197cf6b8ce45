"""A2A 1.0 on a2a-sdk, and the OAuth control, whose work also goes over A2A."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator, Awaitable, Callable

import httpx
from a2a.client import Client, ClientCallContext, ClientConfig, create_client
from a2a.helpers import new_task_from_user_message, new_text_message
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import (
    AgentCard,
    CancelTaskRequest,
    GetTaskRequest,
    Role,
    SendMessageRequest,
    TaskState,
)
from google.protobuf.json_format import MessageToDict, ParseDict
from starlette.applications import Starlette
from starlette.routing import Mount

import holdback
from bench.experiment.agent import Caller, from_arguments
from bench.experiment.buyer import PATIENCE_SECONDS, POLL_SECONDS, Buy, Ending, Gated, Order, Plain
from bench.experiment.hosting import announce_and_wait, listen, now, serving
from bench.experiment.lossy import lossy
from bench.experiment.oauth import Issuer

_ACTIVE = (TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING)


class Executor(AgentExecutor):
    """Passes the caller's token on to the tool. A cancel waits until the job has unwound."""

    def __init__(self, job: Callable[[str, Caller], Awaitable[None]]) -> None:
        self._job = job
        self._running: dict[str, asyncio.Future[None]] = {}

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message
        task = context.current_task or new_task_from_user_message(context.message)
        await event_queue.enqueue_event(task)
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        await updater.start_work()
        header = context.call_context.state["headers"].get("authorization", "")
        reference = MessageToDict(context.message.metadata).get("reference", "")
        caller = Caller(header.removeprefix("Bearer "), reference)
        work = self._job(context.get_user_input(), caller)
        job = self._running[task.id] = asyncio.ensure_future(work)
        try:
            await asyncio.wait([job])
        finally:
            job.cancel()
        if job.cancelled():
            await asyncio.Future()  # `cancel` reports it, and then the SDK ends this coroutine.
        await (updater.failed() if job.exception() else updater.complete())

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.task_id and context.context_id
        if (job := self._running.pop(context.task_id, None)) and job.cancel():
            await asyncio.wait([job])
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


def _card(url: str) -> AgentCard:
    about = {"name": "Supplier", "description": "Places one order for each task."}
    interface = {"url": f"{url}/", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
    card = {
        **about,
        "version": "1",
        "supportedInterfaces": [interface],
        "capabilities": {},
        "defaultInputModes": ["text/plain"],
        "defaultOutputModes": ["text/plain"],
        "skills": [{"id": "order", "tags": ["order"], **about}],
    }
    return ParseDict(card, AgentCard())


async def serve() -> None:
    listener, behind = listen()
    async with from_arguments() as agent, lossy(behind, agent.tool) as url:
        ledger, tasks = agent.ledger, InMemoryTaskStore()
        handlers = {
            "plain": DefaultRequestHandler(
                Executor(agent.with_cleanup), InMemoryTaskStore(), _card(f"{url}/plain")
            ),
            "holdback": DefaultRequestHandler(
                ledger.wrap(Executor(agent.under_ledger)),
                tasks,
                await ledger.advertise(_card(f"{url}/holdback")),
                plugins=ledger.plugins(tasks),
            ),
        }
        mounts = [
            Mount(
                f"/{arm}",
                routes=create_agent_card_routes(it.agent_card) + create_jsonrpc_routes(it, "/"),
            )
            for arm, it in handlers.items()
        ]
        async with serving(Starlette(routes=mounts), listener):
            await announce_and_wait({arm: f"{url}/{arm}" for arm in handlers})


class RevokesTheToken(Order):
    """The control: it cancels nothing, and frees the budget once the tool refuses the token."""

    def __init__(self, issuer: Issuer, tool: httpx.AsyncClient, event: str, token: str) -> None:
        self._issuer = issuer
        self._tool = tool
        self._event = event
        self._token = token

    async def revoke(self) -> None:
        await self._issuer.revoke(self._token)

    async def ending(self) -> Ending:
        headers = {"Authorization": f"Bearer {self._token}"}
        while (await self._tool.get(f"/authorize/{self._event}", headers=headers)).is_success:
            await asyncio.sleep(POLL_SECONDS)
        return Ending(now(), True, {"action_surface": "a2a", "result": "denied"})


@contextlib.asynccontextmanager
async def buyers(
    gate: holdback.Gate, urls: dict[str, str], issuer: Issuer, tool: httpx.AsyncClient
) -> AsyncIterator[dict[tuple[str, str], Buy]]:
    async def connect(url: str) -> Client:
        http = httpx.AsyncClient(timeout=PATIENCE_SECONDS)
        config = ClientConfig(streaming=False, polling=True, httpx_client=http)
        return await create_client(url, config)

    direct, through_gateway = await connect(urls["plain"]), await connect(urls["gateway"])
    supplier = await gate.connect(urls["holdback"])
    with_own_tokens = await gate.connect(
        urls["holdback"],
        token=issuer.mint,
        control_token=await issuer.mint(),
        client=holdback.OAuthClient(issuer.client_id, issuer.secret),
    )

    async def send(client: Client, event: str, headers: dict[str, str]) -> str:
        request = SendMessageRequest(message=new_text_message(event, role=Role.ROLE_USER))
        context = ClientCallContext(service_parameters=headers)
        (answer,) = [it async for it in client.send_message(request, context=context)]
        return answer.task.id

    async def plain(client: Client, event: str) -> Order:
        id = await send(client, event, {})

        async def terminal_status() -> str:
            # A message is a whole answer. The gateway gives one for an order whose task it lost.
            if not id:
                return "completed"
            while (state := (await client.get_task(GetTaskRequest(id=id))).status.state) in _ACTIVE:
                await asyncio.sleep(POLL_SECONDS)
            return TaskState.Name(state).removeprefix("TASK_STATE_").lower()

        return Plain("a2a", lambda: client.cancel_task(CancelTaskRequest(id=id)), terminal_status)

    async def plain_oauth(event: str) -> Order:
        token = await issuer.mint()
        await send(direct, event, {"Authorization": f"Bearer {token}"})
        return RevokesTheToken(issuer, tool, event, token)

    async def gated_oauth(event: str) -> Order:
        surface = holdback.Surface("tool", probe_url=str(tool.base_url.join(f"authorize/{event}")))
        authority = holdback.Authority(
            issuer.revocation_endpoint, [surface], probe_every=POLL_SECONDS
        )
        return await Gated.send(with_own_tokens, event, event, authority)

    async with direct, through_gateway:
        yield {
            ("a2a", "plain"): functools.partial(plain, direct),
            ("a2a", "gateway"): functools.partial(plain, through_gateway),
            ("a2a", "holdback"): lambda event: Gated.send(supplier, event, event),
            ("oauth", "plain"): plain_oauth,
            ("oauth", "holdback"): gated_oauth,
        }


if __name__ == "__main__":
    asyncio.run(serve())
