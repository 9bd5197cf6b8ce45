"""The ledger with no protocol around it."""

import asyncio
import logging
import sqlite3
import threading

import pytest

import holdback
from holdback.testing import FakeClock

from .shop import BUYER, PENDING, Kms, admit, claims, compensate, declare, envelope


async def perform(ledger, effect, value="chairs", delegation="d-1"):
    work = await admit(ledger, delegation)
    async with work.scope():
        await effect(value)
    return work


async def receipt_in_time(work, clock, until):
    async def receipt():
        answer = await work.answer(within=0)
        return "receipt" in answer and answer

    return await clock.fast_forward(until(receipt))


@pytest.mark.parametrize("algorithm", ["Ed25519", "ES256"])
async def test_effects_are_undone_newest_first_and_signed_for(
    open_ledger, store_location, erp, algorithm
):
    kms, undone = Kms(erp, algorithm), []
    ledger = open_ledger(store_location, signer=kms)
    place = declare(ledger, erp)

    @place.undo
    def void(order, *, key, result):
        undone.append((order, result, threading.current_thread() is threading.main_thread()))
        del erp.open[key]

    work = await admit(ledger)
    async with work.scope():
        assert await place({"item": "chairs"}, name="first") == {"po": 1}
        await place({"item": "desks"}, name="second")
        await work.complete()
    answer = await compensate(ledger)

    assert undone == [({"item": "desks"}, {"po": 2}, False), ({"item": "chairs"}, {"po": 1}, False)]
    receipt = claims(answer, kms)
    assert (receipt["sub"], receipt["task"], receipt["seq"]) == ("d-1", "task-d-1", 1)
    assert receipt["outcome"] == "compensated"
    assert [(e["status"], "verified_at" in e) for e in receipt["effects"]] == [("undone", True)] * 2
    assert await compensate(open_ledger(store_location, signer=kms)) == answer
    assert kms.stood == [{}]


async def test_a_repeated_effect_returns_what_was_recorded(open_ledger, erp):
    ledger = open_ledger()
    place = declare(ledger, erp)
    async with (await admit(ledger)).scope():
        assert await place({"a": 1, "b": 2}) == await place({"b": 2, "a": 1}) == {"po": 1}
        with pytest.raises(holdback.InvalidInput):
            await place({"a": 3})
    assert erp.events == ["create"]


async def test_many_effects_at_once_are_all_recorded(open_ledger, store_location, erp, kms):
    ledger = open_ledger(store_location)
    place = declare(ledger, erp, erp.create)
    async with (await admit(ledger)).scope():
        await asyncio.gather(*(place(n, name=f"line-{n}") for n in range(8)))
    assert len(erp.open) == 8
    assert len(claims(await compensate(ledger), kms)["effects"]) == 8
    assert erp.open == {}


async def test_a_definite_refusal_needs_no_undo(open_ledger, erp, kms):
    async def refuse(order, *, key):
        raise holdback.NotApplied("out of stock")

    ledger = open_ledger()
    with pytest.raises(holdback.NotApplied, match="out of stock"):
        await perform(ledger, declare(ledger, erp, refuse))
    assert claims(await compensate(ledger), kms)["outcome"] == "no_compensation_required"
    assert erp.events == ["sign"]


async def test_an_exception_leaves_the_effect_in_doubt_for_its_lease(open_ledger, erp, kms, until):
    async def time_out(order, *, key):
        erp.create(order, key=key)
        raise TimeoutError

    clock = FakeClock()
    ledger = open_ledger(clock=clock, answer_within=0)
    place = declare(ledger, erp, time_out, lease=30)
    async with ledger.running():
        with pytest.raises(TimeoutError):
            await perform(ledger, place)
        clock.advance(29)
        assert await compensate(ledger) == PENDING
        assert erp.events == ["create"]
        answer = await receipt_in_time(await ledger.work_of("task-d-1"), clock, until)
    assert erp.events == ["create", "void", "sign"]
    assert claims(answer, kms)["outcome"] == "compensated"


async def test_an_idempotent_effect_is_retried_under_its_key(open_ledger, erp):
    keys = []

    async def flaky(order, *, key):
        keys.append(key)
        if len(keys) == 1:
            raise ConnectionError
        return "placed"

    ledger = open_ledger()
    place = declare(ledger, erp, flaky, idempotent=True)
    work = await admit(ledger)
    async with work.scope():
        with pytest.raises(ConnectionError):
            await place("chairs")
        assert await place("chairs") == "placed"
        await work.complete()
    assert keys[0] == keys[1]


async def test_completion_waits_for_an_effect_in_flight(open_ledger, erp, until):
    ledger = open_ledger()
    place = declare(ledger, erp)
    work = await admit(ledger)
    erp.door.clear()
    async with work.scope():
        placing = asyncio.create_task(place("chairs"))
        await until(erp.entered.is_set)
        asyncio.get_running_loop().call_later(0.2, erp.door.set)
        await work.complete()
        assert erp.events == ["create"]
        await placing
    assert not await work.cancel()
    assert await work.answer() is None


@pytest.mark.parametrize("blocking", [False, True])
async def test_a_cancelled_call_still_reports_its_commit(open_ledger, erp, until, blocking):
    ledger = open_ledger()
    place = declare(ledger, erp, erp.create if blocking else None)
    work = await admit(ledger)
    erp.door.clear()
    async with work.scope():
        call = asyncio.create_task(place("chairs"))
        await until(erp.entered.is_set)
        call.cancel()
        await asyncio.wait([call])
        erp.door.set()
        await work.complete()
        assert await place("chairs") == {"po": 1}
    assert erp.events == ["create"]


async def test_a_commit_after_the_receipt_is_undone_again_with_an_alert(
    open_ledger, store_location, erp, kms, until, caplog
):
    clock, events = FakeClock(), []
    ledger = open_ledger(store_location, clock=clock, on_record=lambda r: events.append(r.event))
    place = declare(ledger, erp, erp.create, lease=30)
    erp.door.clear()
    async with ledger.running():
        doing = asyncio.create_task(perform(ledger, place))
        await until(erp.entered.is_set)
        work = await ledger.work_of("task-d-1")
        assert await work.cancel()
        with pytest.raises(holdback.Fenced):
            await doing
        assert claims(await receipt_in_time(work, clock, until), kms)["seq"] == 1
        erp.door.set()
        await until(lambda: "late_commit" in events)
        assert claims(await work.answer(), kms)["seq"] == 2
    assert erp.events == ["void", "sign", "create", "void", "sign"]
    assert [r.levelno for r in caplog.records if "landed after" in r.message] == [logging.ERROR]


async def test_another_replica_stops_the_work_and_no_effect_begins(
    open_ledger, store_location, erp
):
    here, there = open_ledger(store_location), open_ledger(store_location)
    place = declare(here, erp)
    work = await admit(here)
    with pytest.raises(holdback.Fenced):
        async with work.scope():
            await compensate(there)
            try:
                await asyncio.Event().wait()
            except asyncio.CancelledError:
                with pytest.raises(holdback.Fenced):
                    await place("chairs")
    with pytest.raises(holdback.Fenced):
        await work.complete()
    assert erp.events == ["sign"]


async def test_a_restarted_worker_finishes_the_undo(
    open_ledger, store_location, erp, kms, until, caplog
):
    clock = FakeClock()
    before = open_ledger(store_location, clock=clock, answer_within=0)
    place = declare(before, erp)

    @place.undo
    async def unreachable(order, *, key):
        raise ConnectionError("Bearer " + "secret-token"[::-1])

    await perform(before, place)
    assert await compensate(before) == PENDING
    await until(lambda: "ConnectionError" in caplog.text)
    await before.close()
    assert "secret-token"[::-1] not in caplog.text
    assert erp.open

    after = open_ledger(store_location, clock=clock)
    declare(after, erp)
    async with after.running():
        answer = await receipt_in_time(await after.work_of("task-d-1"), clock, until)
    assert claims(answer, kms)["outcome"] == "compensated"
    assert kms.stood == [{}]


async def test_an_undo_is_repeated_until_the_read_back_agrees(open_ledger, erp, kms, until):
    clock, calls = FakeClock(), []
    ledger = open_ledger(clock=clock)
    place = declare(ledger, erp)

    @place.undo
    async def void(order, *, key):
        calls.append(key)
        if len(calls) == 1:
            raise holdback.NotYet
        if len(calls) == 3:
            await erp.void(order, key=key)
        return holdback.Fee("25.00 USD")

    async with ledger.running():
        work = await perform(ledger, place)
        await work.cancel()
        assert claims(await receipt_in_time(work, clock, until), kms)["fee"] == 2500
    assert kms.stood == [{}]


@pytest.mark.parametrize("failure", [False, 0, "refused", {"ok": False}, object()])
async def test_an_undo_that_returns_anything_but_success_has_failed(
    open_ledger, erp, kms, until, failure
):
    clock, answers = FakeClock(), [failure, True]
    ledger = open_ledger(clock=clock)
    place = ledger.effect("purchase_order", lease=300)(erp.create)

    @place.undo
    async def void(order, *, key):
        if answers[0] is True:
            del erp.open[key]
        return answers.pop(0)

    work = await perform(ledger, place)
    async with ledger.running():
        await work.cancel()
        await receipt_in_time(work, clock, until)
    assert (answers, kms.stood) == ([], [{}])


async def test_a_handler_is_stopped_when_its_lease_ends(open_ledger, erp):
    async def hang(order, *, key):
        await asyncio.Event().wait()

    ledger = open_ledger()
    with pytest.raises((TimeoutError, holdback.NotApplied)):
        await perform(ledger, declare(ledger, erp, hang, lease=1))


async def test_one_pass_retries_an_undo_that_has_come_due(open_ledger, erp, kms):
    clock, refusals = FakeClock(), [holdback.NotYet()]
    ledger = open_ledger(clock=clock)
    place = declare(ledger, erp)

    @place.undo
    async def void(order, *, key):
        if refusals:
            raise refusals.pop()
        del erp.open[key]

    work = await perform(ledger, place)
    await work.cancel()
    due_at = await ledger.run_due()
    assert (due_at > clock.now(), len(erp.open)) == (True, 1)

    clock.advance((due_at - clock.now()) / 1000)
    assert await ledger.run_due() is None
    assert claims(await work.answer(within=0), kms)["outcome"] == "compensated"


async def test_a_fee_in_another_currency_is_never_signed_for(open_ledger, erp, kms, until, caplog):
    ledger = open_ledger(answer_within=0)
    place = declare(ledger, erp)
    place.undo(lambda order, *, key: holdback.Fee("25.00 EUR"))
    await perform(ledger, place)
    await compensate(ledger)
    await until(lambda: "EUR" in caplog.text)
    assert await compensate(ledger) == PENDING
    assert kms.stood == []


@pytest.mark.parametrize("has_undo", [True, False])
async def test_an_irreversible_effect_makes_the_receipt_partial(open_ledger, erp, kms, has_undo):
    ledger = open_ledger()
    ship = ledger.effect("shipment", lease=30)(erp.create)
    if has_undo:

        @ship.undo
        async def recall(order, *, key):
            raise holdback.Irreversible

    await perform(ledger, ship)
    assert claims(await compensate(ledger), kms)["outcome"] == "partial"


async def test_a_signer_that_is_down_is_tried_again(open_ledger, erp, kms, until):
    clock, sign = FakeClock(), kms.sign

    async def fail_once(data):
        kms.sign = sign
        raise ConnectionError

    kms.sign = fail_once
    ledger = open_ledger(clock=clock)
    async with ledger.running():
        work = await admit(ledger)
        await work.cancel()
        answer = await receipt_in_time(work, clock, until)
    assert claims(answer, kms)["outcome"] == "no_compensation_required"


async def test_a_damaged_state_does_not_stop_the_others(open_ledger, erp, tmp_path, until, caplog):
    clock = FakeClock()
    ledger = open_ledger(clock=clock)
    place = declare(ledger, erp)
    await perform(ledger, place, delegation="damaged")
    work = await perform(ledger, place, delegation="sound")
    with sqlite3.connect(tmp_path / "effects.db") as db:
        db.execute("UPDATE holdback_ledgers SET state = 'x', due_at = 1 WHERE id = 'damaged'")
    db.close()
    async with ledger.running():
        await until(lambda: "damaged" in caplog.text and "cannot be used" in caplog.text)
        await work.cancel()
        await receipt_in_time(work, clock, until)
    assert len(erp.open) == 1


async def test_a_result_that_is_not_json_is_still_a_commit(open_ledger, erp, kms):
    ledger = open_ledger(on_record=lambda record: 1 / 0)
    place = declare(ledger, erp, lambda order, *, key: erp.create(order, key=key) and object())
    with pytest.raises(holdback.InvalidInput, match="JSON"):
        await perform(ledger, place)
    assert claims(await compensate(ledger), kms)["outcome"] == "compensated"
    assert erp.open == {}


async def test_mistakes_are_named(open_ledger, erp):
    ledger = open_ledger()
    place = declare(ledger, erp)
    with pytest.raises(holdback.NotAllowed, match=r"ledger\.wrap"):
        await place("chairs")
    with pytest.raises(holdback.InvalidInput, match="already has"):
        declare(ledger, erp)
    with pytest.raises(TypeError, match=r"must take \(value, \*, key\)"):
        place.undo(lambda order: None)
    with pytest.raises(holdback.InvalidInput, match="asks for compensation"):
        await ledger.admit(await envelope(ledger, compensate=True), delegator=BUYER, task_id="t")
    async with (await admit(ledger)).scope():
        with pytest.raises(holdback.NotAllowed, match="await the effect"):
            place.blocking("chairs")
        with pytest.raises(holdback.InvalidInput, match="JSON"):
            await place({1.5, 2.5})
    with pytest.raises(holdback.NotAllowed, match="another delegator"):
        await ledger.admit(None, delegator="https://other.example", task_id="task-d-1")
    assert erp.events == []


async def test_the_card_shows_retired_keys_and_replicas_agree(open_ledger, store_location, kms):
    old = holdback.SigningKey.generate("ES256")
    replicas = [open_ledger(store_location, retired_keys=old.private_jwk) for _ in range(2)]
    first, second = await asyncio.gather(*(replica.extension() for replica in replicas))
    assert first == second
    assert first["params"]["keys"]["keys"] == [kms.public_jwk, old.public_jwk]
