"""From format 2: stores with recipes, approvals and returns, and a gateway's, open and carry on."""

import asyncio
import json
import shutil
from pathlib import Path

import books
import pytest
import relayed
from gateways import until
from reading import within
from stores import command, journal

import holdback

FORMATS = sorted(it.parent for it in Path(__file__).parent.glob("format-*/books.db"))
with_books = pytest.mark.parametrize("name", ["books"])
with_gateway = pytest.mark.parametrize("name", ["gateway"])


@pytest.fixture(params=FORMATS, ids=lambda folder: folder.name)
def file(request, name, tmp_path):
    shutil.copy(request.param / f"{name}.json", tmp_path / "beside.json")
    return shutil.copy(request.param / f"{name}.db", tmp_path)


@pytest.fixture
def beside(file, tmp_path):
    """What was recorded with the store."""
    return json.loads((tmp_path / "beside.json").read_text())


def test_some_format_has_these_samples():
    assert FORMATS


@pytest.mark.parametrize("name", ["books", "gateway"])
def test_the_journal_reads_as_it_did(store, beside):
    command(store, "migrate")
    assert command(store, "verify")["ok"]
    assert within(journal(store), beside["journal"]) == beside["journal"]


@with_books
def test_whatever_a_buyer_left_open_is_finished(store, beside):
    async def carry_on():
        oversight = holdback.SigningKey.generate()
        buyer = books.Buyer(store, beside["orders"], beside["now"], oversight=oversight)
        for key, approval in beside["approvals"].items():
            await (await buyer.gate.find(key)).present(approval)
        raising = await buyer.gate.find("raising")
        assert raising.view.held == 150_000
        await raising.accept("1400.00 USD")

        totals = {"awaiting": 200_000, "lost": 10_000, "undoing": 0, "returning": 0}
        for key, total in totals.items():
            order = await buyer.gate.find(key)
            await buyer.work_until(order, lambda it, total=total: it.reason and it.total == total)
        assert (await buyer.buy("paid", actor="planner")).view.reason == "completed"
        budgets = [await buyer.gate.budget(it) for it in ("company", "team", "compute")]
        await buyer.gate.close()
        return budgets

    company, team, compute = asyncio.run(carry_on())
    undone = sorted(it["id"] for it in beside["orders"].values() if not it["stands"])
    assert (len(beside["orders"]), undone) == (12, ["returned", "returning", "undoing"])
    for budget in (company, team):
        assert (str(budget.held), str(budget.spent)) == ("0.00 USD", "5955.00 USD")
    assert (str(compute.spent), compute.frozen) == ("7.500000 USDC", True)
    assert command(store, "verify")["ok"]


@with_gateway
def test_a_gateway_and_its_console_take_up_where_they_were_killed(store, beside, tmp_path):
    (tmp_path / "orders.json").write_text(json.dumps(beside["orders"]))
    with relayed.running(tmp_path, hook_status=200, store=store) as (gateway, hook):
        assert within(relayed.observed(gateway), beside["observed"]) == beside["observed"]
        assert until(lambda: hook.requests)[0].headers["webhook-id"] == beside["alert"]
        with relayed.signed_in(gateway) as person:
            assert "Ann" in person.get("/journal.csv").text

        replayed = relayed.call(gateway, "order", relayed.PAID)
        assert replayed["structuredContent"] == beside["paid"]["structuredContent"]
        reused = relayed.call(gateway, "order", relayed.PAID | {"total": "31.00"})
        assert reused["_meta"]["holdback/refusal"]["reason"] == "key_reused"
        found = until(
            lambda: relayed.call(gateway, "order", relayed.CUT_SHORT).get("structuredContent")
        )
        assert (found["id"], relayed.orders_in(tmp_path)) == ("order-3", beside["orders"])

        relayed.call(gateway, "cancel", {"id": "order-2"})
        until(lambda: gateway.budget("agents", relayed.SECRET)["available"] == 38_000, "the credit")
    assert command(store, "verify")["ok"]
