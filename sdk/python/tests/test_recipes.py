"""`gate.effect` and `revoke_on_stop`. tests/conformance has what the engine makes of a recipe."""

import asyncio
import dataclasses
import enum
import json
import operator
import threading
import uuid
from datetime import UTC, datetime
from decimal import Decimal

import anyio
import pydantic
import pytest
from a2a.types import Part
from books import HOLD, PSP, Books
from stores import MemoryStore

import holdback
from holdback.testing import FakeClock, FakeSupplier


@pytest.fixture
def books():
    return Books()


@pytest.fixture
async def gate(new_gate):
    gate = new_gate()
    async with gate.running():
        yield gate


async def test_the_guides_example(gate, books):
    class Client:
        async def charge(self, order, *, idempotency_key, reference):
            return await books.place(order, key=reference)

        async def search(self, *, reference):
            return await books.find(None, key=reference)

        async def refund(self, id, *, idempotency_key):
            await books.cancel({"id": id})

        async def get(self, id):
            return {"refunded": await books.is_cancelled({"id": id})}

    psp = Client()
    await gate.set_budget("q4", "5000.00 USD")

    @gate.effect("charge", supplier="https://psp.example", lease=120, ref=lambda found: found["id"])
    async def charge(order, *, key):  # Raise holdback.NotApplied for a definite refusal.
        return await psp.charge(order, idempotency_key=key, reference=key)

    @charge.find
    async def charges(order, *, key):  # A list.
        return await psp.search(reference=key)

    @charge.undo
    async def refund(found, *, key):  # This key is the undo's own, and the same on every try.
        await psp.refund(found["id"], idempotency_key=key)

    @charge.verify
    async def is_refunded(found):
        return (await psp.get(found["id"]))["refunded"]

    payment = await charge({"chairs": 40}, hold="1250.00 USD", budget="q4", key="req-812")

    assert await payment.result() == books.orders[0]
    assert (payment.view.protocol, payment.view.basis) == ("function", "observed")
    again = await charge({"chairs": 40}, hold="1250.00 USD", budget="q4", key="req-812")
    assert again.id == payment.id

    lost = await charge({"fault": "lost"}, hold="1250.00 USD", budget="q4", settle="manual")
    assert (lost.view.task, lost.view.basis) == ("in_doubt", None)
    await lost.revoke()
    assert (await lost.settled(60)).reason == "compensated"
    assert (books.statuses, books.cancels) == (["placed", "cancelled"], ["po-2"])
    assert (await gate.budget("q4")).available == holdback.Money("3750.00 USD")


async def test_an_exception_is_logged_without_its_text_and_the_order_is_found(gate, books, caplog):
    order = books.guard(gate)
    await order({}, **HOLD)
    lost = await order({"fault": "lost"}, **HOLD)
    assert await lost.result(60) == books.orders[1]
    assert "call of the recipe order" in caplog.text
    assert "s3cret" not in caplog.text.replace('ConnectionError("Bearer s3cret")', "")
    assert "s3cret" not in json.dumps(await lost.records())


async def test_a_definite_refusal_releases_the_hold_at_once(gate, books):
    view = (await books.guard(gate)({"fault": "refused"}, **HOLD)).view
    assert (view.reason, view.basis, view.released) == ("never_started", "observed", 10000)


async def test_nothing_is_called_if_the_hold_is_refused(gate, books):
    await gate.set_budget("q4", "99.00 USD")
    order = books.guard(gate)
    with pytest.raises(holdback.BudgetExceeded):
        await order({}, budget="q4", **HOLD)
    with pytest.raises(holdback.InvalidInput, match="JSON"):
        await order({"when": object()}, **HOLD)
    with pytest.raises(TypeError, match="buget"):
        await order({}, buget="q4", **HOLD)
    with pytest.raises(holdback.InvalidInput, match="no verify"):
        await gate.effect("blind", supplier=PSP, undo=books.cancel)(books.place)({}, **HOLD)
    assert books.orders == []


async def test_a_step_gets_the_keywords_that_it_names(gate, books):
    seen = {}

    def undo(found, key, *, request, task_id, result, other="unchanged"):
        seen.update(key=key, request=request, task_id=task_id, result=result, other=other)
        seen["thread"] = threading.current_thread()
        books.get(found["id"])["status"] = "cancelled"

    # A first parameter is the argument, whatever it is called. A built-in has no signature.
    steps = {"undo": undo, "refused": lambda result: False, "ref": operator.itemgetter("id")}
    placed = await books.guard(gate, **steps)({"chairs": 40}, settle="manual", **HOLD)
    answer = await placed.result()
    await placed.revoke()
    await placed.settled(60)

    assert seen.pop("thread") is not threading.current_thread()
    assert seen.pop("key") not in (None, answer["reference"])
    expected = {"request": {"chairs": 40}, "task_id": None, "result": answer, "other": "unchanged"}
    assert seen == expected


@pytest.mark.parametrize(
    "step", [lambda: None, lambda found, token: None, lambda *, key: None, "find_orders"]
)
def test_a_wrong_step_is_refused_when_it_is_declared(step):
    with pytest.raises(TypeError, match="the find of 'acme' must"):
        holdback.Recipe("acme", find=step)
    with pytest.raises(TypeError, match="the undo of 'acme' must"):
        holdback.Recipe("acme").undo(step)


async def test_a_wrong_option_or_a_name_that_is_taken_is_refused(gate, books, new_gate):
    with pytest.raises(TypeError, match="leese"):
        books.guard(gate, leese=60)
    with pytest.raises(holdback.InvalidInput, match="duration"):
        books.guard(gate, lease="2m")
    with pytest.raises(holdback.InvalidInput, match="repeatable"):
        books.guard(gate, repeatable="no")
    with pytest.raises(holdback.InvalidInput, match="supplier"):
        holdback.Recipe("acme", supplier=7)
    with pytest.raises(holdback.InvalidInput, match="Recipe"):
        new_gate(recipes=["order"])
    books.guard(gate)
    with pytest.raises(holdback.InvalidInput, match="already has"):
        books.guard(gate)


async def test_a_vendors_objects_become_json(gate):
    class Status(enum.Enum):
        PAID = "paid"

    class Card(pydantic.BaseModel):
        last_four: str = pydantic.Field(alias="last4")

    class Customer:
        def to_dict(self):
            return {"since": datetime(2026, 1, 2, tzinfo=UTC)}

    @dataclasses.dataclass
    class Charge:
        id: uuid.UUID
        parts: tuple

    parts = (Status.PAID, Decimal("1.10"), Card(last4="4242"), Customer(), Part(text="a"), b"\xff")
    charge = gate.effect("charge", supplier=PSP)(lambda _: Charge(uuid.UUID(int=1), parts))

    assert await (await charge({}, **HOLD)).result() == {
        "id": "00000000-0000-0000-0000-000000000001",
        "parts": [
            *("paid", "1.10", {"last4": "4242"}),
            *({"since": "2026-01-02T00:00:00+00:00"}, {"text": "a"}, "/w=="),
        ],
    }


@pytest.mark.parametrize("answer", [object(), float("nan")])
async def test_a_read_back_that_is_not_json_keeps_the_hold(gate, books, until, answer):
    async def last_error():
        return (await placed.refresh()).last_error

    placed = await books.guard(gate, verify=lambda order: answer)({}, settle="manual", **HOLD)
    await placed.revoke()
    assert "verify" in await until(last_error)
    assert (placed.view.held, books.cancels) == (10000, [])


@pytest.mark.parametrize("money", ["7.00 USD", holdback.Money("7.00 USD"), (Decimal(7), "USD")])
async def test_a_price_and_a_fee_are_money_in_any_spelling(gate, books, money):
    order = books.guard(gate, price=lambda order: money, fee=lambda order: money)
    assert (await order({}, **HOLD)).view.spent == 700
    placed = await order({}, settle="manual", fee_cap="10.00 USD", **HOLD)
    await placed.revoke()
    assert (await placed.settled(60)).spent == 700


async def test_a_read_back_may_give_the_fee(gate, books):
    async def verify(order):
        return await books.is_cancelled(order) and holdback.Fee("7.00 USD")

    order = books.guard(gate, verify=verify)
    placed = await order({}, settle="manual", fee_cap="10.00 USD", **HOLD)
    await placed.revoke()
    assert (await placed.settled(60)).spent == 700


@pytest.mark.parametrize("is_async", [True, False])
async def test_a_call_that_outlasts_its_time_is_in_doubt(gate, is_async):
    over = threading.Event()

    async def waits(request):
        await asyncio.Event().wait()

    call = gate.effect("call", supplier=PSP)(waits if is_async else lambda request: over.wait())
    view = (await call({}, send_within=2, **HOLD)).view
    over.set()
    assert (view.task, view.held) == ("in_doubt", 10000)


async def test_a_call_is_not_begun_after_its_time_limit(new_gate, books):
    clock = FakeClock()
    gate = new_gate(clock=clock, on_record=lambda record: clock.advance(10))
    await books.guard(gate)({}, send_within=5, **HOLD)
    assert books.orders == []


# Stop means revoke.


@pytest.mark.parametrize("revoke_on_stop", [True, False])
async def test_a_caller_that_stops_during_the_call(gate, books, revoke_on_stop):
    order = books.guard(gate)
    call = order({"fault": "slow"}, key="k", revoke_on_stop=revoke_on_stop, **HOLD)
    caller = asyncio.create_task(call)
    await books.placed.wait()
    caller.cancel()
    with pytest.raises(asyncio.CancelledError):
        await caller

    placed = await gate.find("k")
    assert ("undo" in placed.view.detail, placed.view.held) == (revoke_on_stop, 10000)
    books.may_answer.set()
    expected = ("compensated", ["cancelled"]) if revoke_on_stop else ("completed", ["placed"])
    assert ((await placed.settled(60)).reason, books.statuses) == expected


async def test_the_revoke_is_saved_although_a_scope_cancels_at_every_await(new_gate, books):
    async def call():
        await order({"fault": "slow"}, key="k", revoke_on_stop=True, **HOLD)

    order = books.guard(new_gate())
    async with anyio.create_task_group() as group:
        group.start_soon(call)
        await books.placed.wait()
        group.cancel_scope.cancel()
    assert "undo" in (await new_gate().find("k")).view.detail
    books.may_answer.set()


async def test_a_caller_that_stops_while_its_hold_is_being_saved(new_gate, books):
    saving, go_on = asyncio.Event(), asyncio.Event()

    class SlowStore(MemoryStore):
        async def commit(self, expect, set):
            if any(key.startswith("requests/") for key in set):
                saving.set()
                await go_on.wait()
            return await super().commit(expect, set)

    gate = new_gate(SlowStore())
    order = books.guard(gate)
    caller = asyncio.create_task(order({"fault": "slow"}, key="k", revoke_on_stop=True, **HOLD))
    await saving.wait()
    caller.cancel()
    await asyncio.sleep(0)
    go_on.set()
    await asyncio.wait([caller])
    books.may_answer.set()

    assert caller.cancelled()
    assert (await (await gate.find("k")).settled(60)).released == 10000
    assert "placed" not in books.statuses


@pytest.mark.parametrize("wait", ["result", "settled"])
async def test_stopping_a_wait_revokes_and_its_timeout_does_not(gate, wait):
    async with FakeSupplier() as fake:
        acme = await gate.connect(fake.url)
        order = await acme.delegate("chairs", revoke_on_stop=True, **HOLD)
        await fake.next_order()
        with pytest.raises((TimeoutError, holdback.CompensationUnconfirmedError)):
            await getattr(order, wait)(timeout=0)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(getattr(await gate.get(order.id), wait)(), 0.1)
        assert (await order.refresh()).obligation == "open"

        with pytest.raises(TimeoutError):
            await asyncio.wait_for(getattr(order, wait)(), 0.1)
        assert (await order.settled(60)).reason == "compensated"
        assert fake.open_orders == []


async def test_stopping_leaves_paid_work_alone(gate, books, caplog):
    placed = await books.guard(gate)({}, revoke_on_stop=True, **HOLD)
    waiting = asyncio.create_task(placed.result())
    await asyncio.sleep(0)
    waiting.cancel()
    await asyncio.wait([waiting])
    assert waiting.cancelled()
    assert ((await placed.refresh()).reason, books.cancels, caplog.text) == ("completed", [], "")
