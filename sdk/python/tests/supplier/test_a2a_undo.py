"""Cancel and compensation, against real servers."""

import asyncio

import pytest
from a2a.server.tasks import InMemoryTaskStore
from a2a.utils.errors import InvalidParamsError, TaskNotCancelableError

from .server import Agent, Caller, answer_in, every_dialect, ordering, serve, state
from .shop import claims, declare, envelope


async def receipt_for(caller, sent, until):
    async def receipt():
        answer = await caller.compensate(sent)
        return "receipt" in answer and answer

    return await until(receipt)


@every_dialect
async def test_a_quick_undo_is_signed_for_inside_the_cancel_response(
    stack, open_ledger, erp, kms, until, dialect
):
    ledger = open_ledger()
    agent = ordering(declare(ledger, erp))
    caller = Caller(stack, await serve(stack, ledger, agent), dialect=dialect)
    sent = await envelope(ledger)
    task = await caller.send(sent)

    async def has_artifact():
        return (await caller.get(task)).artifacts

    await until(has_artifact)
    canceled = await caller.cancel(task)

    assert state(canceled) == "canceled"
    assert canceled.artifacts[0].parts[0].text == "PO 1"
    answer = answer_in(canceled)
    receipt = claims(answer, kms)
    assert (receipt["outcome"], receipt["task"]) == ("compensated", task.id)
    assert erp.events == ["create", "void", "sign"]
    assert agent.cancels >= 1
    assert answer_in(await caller.cancel(task)) == answer
    assert answer_in(await caller.get(task)) == answer
    assert await caller.compensate(sent) == answer
    assert agent.runs == 1


@pytest.mark.parametrize("style", ["request", "blocking handler", "called from a thread"])
async def test_an_effect_in_flight_at_the_cancel_is_undone_before_any_receipt(
    stack, open_ledger, store_location, erp, kms, until, style
):
    ledger = open_ledger(store_location, answer_within=0.2)
    place = declare(ledger, erp, None if style == "request" else erp.create)
    if style == "called from a thread":
        agent = ordering(lambda order: asyncio.to_thread(place.blocking, order))
    else:
        agent = ordering(place)
    caller = Caller(stack, await serve(stack, ledger, agent))
    sent = await envelope(ledger)
    erp.door.clear()
    task = await caller.send(sent)
    await until(erp.entered.is_set)

    canceled = await caller.cancel(task)
    assert (state(canceled), answer_in(canceled)) == ("canceled", {"pending": True})
    assert await caller.compensate(sent) == {"pending": True}
    assert erp.events == []

    erp.door.set()
    assert claims(await receipt_for(caller, sent, until), kms)["outcome"] == "compensated"
    assert erp.events == ["create", "void", "sign"]
    assert kms.stood == [{}]


async def test_a_cancel_on_another_replica_stops_the_work_and_waits_for_its_effect(
    stack, open_ledger, store_location, erp, kms, until
):
    tasks, agents, callers = InMemoryTaskStore(), [], []
    for _ in range(2):
        ledger = open_ledger(store_location, answer_within=0.2)
        agents.append(ordering(declare(ledger, erp, erp.create), then_wait=False))
        callers.append(Caller(stack, await serve(stack, ledger, agents[-1], tasks=tasks)))
    here, there = callers
    sent = await envelope(ledger)
    erp.door.clear()
    stream = here.stream(sent)
    task = (await anext(stream)).task
    await until(erp.entered.is_set)

    assert answer_in(await there.cancel(task)) == {"pending": True}
    assert state([event async for event in stream][-1].status_update) == "canceled"
    assert [agent.cancels for agent in agents] == [1, 0]
    assert erp.events == []

    erp.door.set()
    assert claims(await receipt_for(there, sent, until), kms)["outcome"] == "compensated"
    assert erp.events == ["create", "void", "sign"]
    assert await there.sees(task, "canceled")


@every_dialect
async def test_compensation_ends_a_running_task_and_closes_streams(
    stack, open_ledger, erp, kms, until, dialect
):
    ledger = open_ledger()
    agent = ordering(declare(ledger, erp))
    caller = Caller(stack, await serve(stack, ledger, agent), dialect=dialect)
    sent = await envelope(ledger)
    work = caller.stream(sent)
    assert state((await anext(work)).task) == "submitted"
    await until(lambda: erp.open)

    (reply,) = [event async for event in caller.stream(sent | {"compensate": True})]
    assert claims(answer_in(reply.message), kms)["outcome"] == "compensated"
    assert not reply.message.task_id
    assert state([event async for event in work][-1].status_update) == "canceled"
    assert agent.runs == 1


async def test_completed_work_is_not_cancelable_but_can_be_compensated(
    stack, open_ledger, erp, kms
):
    ledger = open_ledger()
    agent = ordering(declare(ledger, erp), then_wait=False)
    caller = Caller(stack, await serve(stack, ledger, agent))
    sent = await envelope(ledger)
    task = await caller.send(sent, wait=True)
    assert state(task) == "completed"
    with pytest.raises(TaskNotCancelableError):
        await caller.cancel(task)
    assert erp.events == ["create"]
    assert claims(await caller.compensate(sent), kms)["outcome"] == "compensated"
    assert erp.open == {}


async def test_an_executor_that_ignores_the_cancel_cannot_order_or_complete(
    stack, open_ledger, erp, until
):
    ledger = open_ledger()
    place, refused = declare(ledger, erp), []

    async def stubborn(context, updater):
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            for attempt in (lambda: place("chairs"), updater.complete):
                try:
                    await attempt()
                except Exception as error:
                    refused.append(type(error).__name__)

    caller = Caller(stack, await serve(stack, ledger, Agent(stubborn)))
    sent = await envelope(ledger)
    task = await caller.send(sent)
    await until(lambda: caller.sees(task, "working"))
    await caller.compensate(sent)
    await until(lambda: caller.sees(task, "canceled"))
    assert refused == ["Fenced", "Fenced"]
    assert erp.events == ["sign"]


@every_dialect
async def test_a_send_that_arrives_after_its_compensation_is_rejected(
    stack, open_ledger, erp, kms, dialect
):
    ledger = open_ledger()
    agent = ordering(declare(ledger, erp))
    caller = Caller(stack, await serve(stack, ledger, agent), dialect=dialect)
    sent = await envelope(ledger)
    receipt = claims(await caller.compensate(sent), kms)
    assert receipt["outcome"] == "no_compensation_required"
    assert "task" not in receipt

    task = await caller.send(sent)
    assert state(task) == "rejected"
    assert claims(answer_in(task), kms)["outcome"] == "no_compensation_required"
    assert await caller.sees(task, "rejected")
    assert agent.runs == 0


async def test_another_store_cannot_say_that_nothing_happened(stack, open_ledger, erp, kms):
    ledger = open_ledger()
    agent = ordering(declare(ledger, erp))
    caller = Caller(stack, await serve(stack, ledger, agent))
    sent = await envelope(ledger, ledger="the-store-before-the-restore")
    assert state(await caller.send(sent)) == "rejected"
    receipt = claims(await caller.compensate(sent), kms)
    assert (receipt["outcome"], receipt["seq"], agent.runs) == ("unknown", 0, 0)


@pytest.mark.parametrize("ending", ["raises", "fails"])
async def test_work_that_fails_after_ordering_is_undone(
    stack, open_ledger, erp, kms, until, ending
):
    ledger = open_ledger()
    place = declare(ledger, erp)

    async def script(context, updater):
        await place("chairs")
        if ending == "raises":
            raise InvalidParamsError
        await updater.failed()

    caller = Caller(stack, await serve(stack, ledger, Agent(script)))
    task = await caller.send(await envelope(ledger))
    await until(lambda: caller.sees(task, "failed"))
    await until(lambda: erp.events == ["create", "void", "sign"])


async def test_work_without_the_extension_is_undone_by_a_cancel(
    stack, open_ledger, store_location, erp, kms, until
):
    ledger = open_ledger(store_location)
    caller = Caller(stack, await serve(stack, ledger, ordering(declare(ledger, erp))))
    first, second = await caller.send(messageId="same"), await caller.send(messageId="same")
    await until(lambda: len(erp.open) == 2)
    assert claims(answer_in(await caller.cancel(first)), kms)["task"] == first.id
    assert len(erp.open) == 1
    assert await caller.sees(second, "working")


async def test_a_cancel_closes_every_stream(stack, open_ledger, erp, until):
    ledger = open_ledger()
    caller = Caller(stack, await serve(stack, ledger, ordering(declare(ledger, erp))))
    sending = caller.stream(await envelope(ledger))
    task = (await anext(sending)).task
    watching = caller.subscribe(task)
    await anext(watching)
    await caller.cancel(task)
    for stream in (sending, watching):
        assert state([event async for event in stream][-1].status_update) == "canceled"
