"""What the command says of a recipe's closes, and of money that moves after them."""

import csv
import io

import pytest
from books import HOLD, Books
from cli_support import Side
from test_cli_report import Page

from holdback.testing import FakeClock


@pytest.fixture
def store(store_location):
    return Side(store_location)


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
async def gate(new_gate, store_location, clock):
    gate = new_gate(store_location, clock=clock)
    await gate.set_budget("q4", "200.00 USD")
    return gate


async def spent_in_a_sound_store(store):
    verified = await store.run("verify", "--json")
    assert (verified.code, verified.json["findings"]) == (0, [])
    return (await store.run("budget", "q4", "--json")).json["spent"]


async def heading(store, id):
    shown = (await store.run("show", id)).out.partition("\n\n")[0]
    return {" ".join(line.split()) for line in shown.splitlines()}


async def test_a_price_above_the_hold(gate, store, tmp_path):
    order = Books().guard(gate, price=lambda order: "230.00 USD")
    await order({}, id="dear", budget="q4", **HOLD)

    assert await spent_in_a_sound_store(store) == 23000
    assert await heading(store, "dear") >= {
        "basis observed: it rests on an answer, a refusal or a read-back",
        "money 100.00 USD spent",
        "total now 230.00 USD",
        "flags over_hold",
        "recipe order",
        "order po-1 (not undone)",
    }
    heads, line, *notes = (await store.run("list", "--all")).out.splitlines()
    assert line[heads.index("BASIS") :].startswith("observed ")
    assert {"    flags: over_hold", "    total now: 230.00 USD"} <= set(notes)
    assert (await store.run("list", "--all", "--json")).json[0]["basis"] == "observed"
    [row] = csv.DictReader(io.StringIO((await store.run("list", "--all", "--csv")).out))
    cells = [row[name] for name in ("basis", "spent", "total", "flags")]
    assert cells == ["observed", "100.00", "230.00", "over_hold"]

    page = tmp_path / "report.html"
    [closes] = (await store.run("report", "-o", page, "--json")).json["closes"]
    assert closes == {
        **{"basis": "observed", "currency": "USD", "delegations": 1},
        **{"released": 0, "spent": 10000, "total": 23000, "written_off": 0},
    }
    [row] = [row for row in Page(page).rows if row[:1] == ["observed"]]
    assert row[2:] == ["1", "\N{EN DASH}", "100.00 USD", "\N{EN DASH}", "230.00 USD"]


async def test_a_late_order_is_charged_and_then_credited(gate, store, clock, until):
    books, keys, is_refunded = Books(), [], False

    async def find(request, *, key):
        keys.extend([key] if request else [])
        return await books.find(request, key=key)

    async def charged():
        return (await late.refresh()).detail.get("total")

    async def is_credited():
        return not await charged()

    order = books.guard(gate, find=find, verify=lambda order: is_refunded)
    async with gate.running():
        await order({}, **HOLD)
        late = await order({"fault": "never arrives"}, id="late", budget="q4", **HOLD)
        assert (await clock.fast_forward(late.settled(), step=10)).basis == "assumed"
        assert await spent_in_a_sound_store(store) == 0
        assert any(it.startswith("searching for a late") for it in await heading(store, "late"))

        books.add(keys[0])
        await clock.fast_forward(until(charged))
        assert await spent_in_a_sound_store(store) == 10000
        assert await heading(store, "late") >= {
            "Delegation late: disputed",
            "money 100.00 USD released",
            "total now 100.00 USD",
        }

        await clock.fast_forward(until(lambda: books.cancels))
        is_refunded = True
        await clock.fast_forward(until(is_credited))
    assert await spent_in_a_sound_store(store) == 0
    assert "order po-2 (undone)" in await heading(store, "late")
    assert books.cancels == ["po-2"]
