"""Taking work: repeats, callers, questions and completion, against real servers."""

import asyncio

import httpx
import jwt
import pytest
from a2a.client import A2AClientError
from a2a.helpers import new_text_artifact, new_text_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.cluster import VersionedDatabaseTaskStore
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import Task, TaskState, TaskStatus
from a2a.utils.errors import InvalidParamsError, TaskNotFoundError
from sqlalchemy.ext.asyncio import create_async_engine

from .server import Agent, Caller, answer_in, every_dialect, ordering, serve, state
from .shop import BUYER, ISSUER, URI, claims, declare, envelope

OTHER = "https://other.example"


class Once(AgentExecutor):
    """Enqueues the one event that `make(context)` gives."""

    def __init__(self, make):
        self._make = make

    async def execute(self, context, event_queue):
        await event_queue.enqueue_event(await self._make(context))

    async def cancel(self, context, event_queue):
        pass


def asking(place):
    async def script(context, updater):
        if context.current_task is None:
            await place("chairs")
            await updater.requires_input(new_text_message("Which colour?"))
        else:
            await place("paint", name="paint")
            await updater.complete()

    return Agent(script)


async def test_the_card_declares_the_extension(stack, open_ledger, kms):
    url = await serve(stack, open_ledger(), Agent(None), scopes={"cancel": ["orders"]})
    async with httpx.AsyncClient(trust_env=False) as http:
        card = (await http.get(f"{url}/.well-known/agent-card.json")).json()
    (extension,) = card["capabilities"]["extensions"]
    assert (extension["uri"], extension.get("required", False)) == (URI, False)
    params = extension["params"]
    assert (params["issuer"], params["keys"]) == (ISSUER, {"keys": [kms.public_jwk]})
    assert params["scopes"] == {"cancel": ["orders"]}


@every_dialect
async def test_a_repeated_send_is_answered_with_the_first_task(stack, open_ledger, erp, dialect):
    ledger = open_ledger()
    agent = ordering(declare(ledger, erp), then_wait=False)
    caller = Caller(stack, await serve(stack, ledger, agent), dialect=dialect)
    sent = await envelope(ledger)
    first = await caller.send(sent, wait=True)
    again = await caller.send(sent)
    (streamed,) = [event.task async for event in caller.stream(sent)]
    for task in (again, streamed):
        assert (task.id, task.context_id, state(task)) == (first.id, first.context_id, "completed")
        assert task.artifacts == first.artifacts
    assert (agent.runs, erp.events) == (1, ["create"])


@pytest.mark.filterwarnings("ignore:A VersionedTaskStore")
async def test_sends_that_race_on_two_replicas_make_one_task(
    stack, open_ledger, store_location, erp, until, tmp_path
):
    engine = create_async_engine(f"sqlite+aiosqlite:///{tmp_path}/tasks.db")
    stack.push_async_callback(engine.dispose)
    tasks, agents, callers = VersionedDatabaseTaskStore(engine), [], []
    await tasks.initialize()
    for _ in range(2):
        ledger = open_ledger(store_location)
        agents.append(ordering(declare(ledger, erp), then_wait=False))
        callers.append(Caller(stack, await serve(stack, ledger, agents[-1], tasks=tasks)))
    sent = await envelope(ledger)

    answers = await asyncio.gather(*(caller.send(sent) for caller in callers * 3))

    assert len({task.id for task in answers}) == 1
    await until(lambda: callers[0].sees(answers[0], "completed"))
    assert (sum(agent.runs for agent in agents), erp.events) == (1, ["create"])
    async with engine.connect() as connection:
        assert (await connection.exec_driver_sql("SELECT COUNT(*) FROM tasks")).scalar() == 1


async def test_a_caller_cannot_touch_anothers_work(stack, open_ledger, erp, kms):
    ledger = open_ledger()
    agent = asking(declare(ledger, erp))
    # One owner for every task, so that only the ledger tells the callers apart.
    tasks = InMemoryTaskStore(owner_resolver=lambda context: "everyone")
    url = await serve(stack, ledger, agent, tasks=tasks)
    buyer, other = Caller(stack, url), Caller(stack, url, user=OTHER)
    sent = await envelope(ledger)
    task = await buyer.send(sent, wait=True)

    with pytest.raises(TaskNotFoundError):
        await other.cancel(task)
    with pytest.raises(TaskNotFoundError):
        await other.send(taskId=task.id)
    for attempt in (other.send, other.compensate):
        with pytest.raises(A2AClientError, match="403"):
            await attempt(sent)
    own = claims(await other.compensate(sent | {"delegator": OTHER}), kms, OTHER)
    assert own["outcome"] == "no_compensation_required"

    assert (agent.runs, len(erp.open)) == (1, 1)
    assert state(await buyer.send(taskId=task.id, wait=True)) == "completed"


async def test_a_second_credential_speaks_for_the_same_delegator(stack, open_ledger, erp, kms):
    async def delegator_of(context):
        return {"worker": BUYER, "auditor": BUYER}.get(context.user.user_name)

    ledger = open_ledger(delegator_of=delegator_of)
    url = await serve(stack, ledger, ordering(declare(ledger, erp), then_wait=False))
    sent = await envelope(ledger)
    await Caller(stack, url, user="worker").send(sent, wait=True)
    with pytest.raises(A2AClientError, match="403"):
        await Caller(stack, url, user="stranger").compensate(sent)
    answer = await Caller(stack, url, user="auditor").compensate(sent)
    assert claims(answer, kms)["outcome"] == "compensated"


async def test_an_unauthenticated_caller_is_refused_unless_the_message_is_trusted(
    stack, open_ledger, erp, kms, until, caplog
):
    wary, trusting = open_ledger(), open_ledger(trust_message=True)
    sent = await envelope(wary)
    refused = Caller(stack, await serve(stack, wary, ordering(declare(wary, erp))), user=None)
    for message in (sent, None, sent | {"compensate": True}):
        with pytest.raises(A2AClientError, match="403"):
            await refused.send(message)
    assert "set delegator_of or trust_message" in caplog.text

    agent = ordering(declare(trusting, erp))
    trusted = Caller(stack, await serve(stack, trusting, agent), user=None)
    task = await trusted.send(sent)
    await until(lambda: erp.open)
    with pytest.raises(A2AClientError, match="403"):
        await refused.cancel(task)
    assert claims(answer_in(await trusted.cancel(task)), kms)["outcome"] == "compensated"


async def test_a_malformed_envelope_starts_nothing(stack, open_ledger, erp):
    ledger = open_ledger()
    agent = asking(declare(ledger, erp))
    caller = Caller(stack, await serve(stack, ledger, agent))
    sent = await envelope(ledger)
    for bad in ("text", {}, sent | {"delegation": 7}, sent | {"opened_at": "yesterday"}):
        with pytest.raises(InvalidParamsError):
            await caller.send(bad)
    assert agent.runs == 0
    task = await caller.send(sent, wait=True)
    with pytest.raises(InvalidParamsError, match="referenceTaskIds"):
        await caller.send(sent | {"compensate": True}, taskId=task.id)
    assert agent.runs == 1


@every_dialect
async def test_an_answer_belongs_to_the_work_that_asked(stack, open_ledger, erp, kms, dialect):
    ledger = open_ledger()
    caller = Caller(
        stack, await serve(stack, ledger, asking(declare(ledger, erp))), dialect=dialect
    )
    sent = await envelope(ledger)
    task = await caller.send(sent, wait=True)
    assert state(task) == "input_required"
    answered = await caller.send(sent | {"delegation": "d-2"}, taskId=task.id, wait=True)
    assert state(answered) == "completed"
    assert len(claims(await caller.compensate(sent), kms)["effects"]) == 2
    assert erp.open == {}


async def test_a_waiting_task_is_undone_and_takes_no_answer(stack, open_ledger, erp, kms):
    ledger = open_ledger()
    agent = asking(declare(ledger, erp))
    caller = Caller(stack, await serve(stack, ledger, agent))
    canceled = await caller.cancel(await caller.send(await envelope(ledger), wait=True))
    assert state(canceled) == "canceled"
    assert claims(answer_in(canceled), kms)["outcome"] == "compensated"

    sent = await envelope(ledger, "d-2")
    task = await caller.send(sent, wait=True)
    await caller.compensate(sent)
    assert state(await caller.send(taskId=task.id, wait=True)) == "rejected"
    assert (agent.runs, erp.open) == (2, {})


def bearer(scope):
    return {"authorization": "Bearer " + jwt.encode({"scope": scope}, "k" * 32)}


NEEDS_READ = {"id": "review", "securityRequirements": [{"schemes": {"oauth": {"list": ["read"]}}}]}


@pytest.mark.parametrize(
    ("options", "headers", "expected"),
    [
        ({"scopes": {"get": ["read"]}}, bearer("write"), "failed"),
        ({"scopes": {"get": ["read"]}}, bearer("read write"), "input_required"),
        ({"skills": [NEEDS_READ]}, bearer("write"), "failed"),
        ({"skills": [{"id": "a"}, NEEDS_READ]}, bearer("write"), "input_required"),
        (
            {"skills": [{"id": "a"}, NEEDS_READ], "skill_of": lambda _: "review"},
            bearer("w"),
            "failed",
        ),
        ({"skills": [NEEDS_READ]}, {"authorization": "Bearer x", "x-scopes": "write"}, "failed"),
        ({"skills": [NEEDS_READ]}, {"authorization": "Bearer x"}, "input_required"),
    ],
)
async def test_a_question_that_could_not_be_answered_fails_the_task(
    stack, open_ledger, erp, until, options, headers, expected
):
    ledger = open_ledger()
    url = await serve(stack, ledger, asking(declare(ledger, erp)), **options)
    task = await Caller(stack, url, headers=headers).send(wait=True)
    assert state(task) == expected
    if expected == "failed":
        assert "could not read or answer" in task.status.message.parts[0].text
        await until(lambda: not erp.open)


@pytest.mark.parametrize("extension", [True, False])
async def test_a_bare_message_completes_through_the_ledger(
    stack, open_ledger, erp, until, extension
):
    ledger = open_ledger()
    place, task_ids = declare(ledger, erp), []

    async def answer_early(context):
        task_ids.append(context.task_id)
        stack.callback(asyncio.create_task(place("chairs")).cancel)
        await until(erp.entered.is_set)
        asyncio.get_running_loop().call_later(0.2, erp.door.set)
        return new_text_message("Ordered.")

    caller = Caller(stack, await serve(stack, ledger, Once(answer_early)))
    erp.door.clear()
    reply = await caller.send(await envelope(ledger) if extension else None, wait=True)

    assert erp.events == ["create"]
    if extension:
        assert state(reply) == "completed"
    assert (reply.status.message if extension else reply).parts[0].text == "Ordered."
    assert not await (await ledger.work_of(task_ids[0])).cancel()


@pytest.mark.parametrize("extension", [True, False])
async def test_a_task_that_is_born_complete_goes_through_the_ledger(stack, open_ledger, extension):
    async def whole_task(context):
        return Task(
            id=context.task_id,
            context_id=context.context_id,
            status=TaskStatus(state=TaskState.TASK_STATE_COMPLETED),
            artifacts=[new_text_artifact("quote", "12 USD")],
            metadata={"desk": "north"},
        )

    ledger = open_ledger()
    caller = Caller(stack, await serve(stack, ledger, Once(whole_task)))
    task = await caller.send(await envelope(ledger) if extension else None, wait=True)
    assert (state(task), task.artifacts[0].name) == ("completed", "quote")
    assert task.metadata["desk"] == "north"
    assert not await (await ledger.work_of(task.id)).cancel()


async def test_a_repeat_starts_nothing_even_if_the_task_store_lost_the_task(
    stack, open_ledger, erp, kms
):
    ledger = open_ledger()
    agent = ordering(declare(ledger, erp), then_wait=False)
    before, after = [Caller(stack, await serve(stack, ledger, agent)) for _ in range(2)]
    sent = await envelope(ledger)
    task = await before.send(sent, wait=True)
    assert ((await after.send(sent)).id, agent.runs) == (task.id, 1)
    assert claims(await after.compensate(sent), kms)["task"] == task.id
    assert erp.open == {}
