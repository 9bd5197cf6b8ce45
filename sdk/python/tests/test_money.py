"""What is Python's own about money. tests/conformance has the stories that every SDK shares."""

import decimal
import pickle
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from cli_support import BUYER

import holdback
import holdback.sync
from holdback import Money


def guarded(gate, **steps):
    return gate.effect("charge", supplier="https://psp.example", **steps)(
        lambda order, *, key: {"id": key}
    )


def test_money_in_a_unit_keeps_its_decimals():
    amount = Money("1.5 USDC/6")
    assert (amount.minor_units, str(amount)) == (1_500_000, "1.500000 USDC")
    assert amount == Money(amount) == Money(Decimal("1.5"), "USDC/6") != Money("1.5 USDC/2")
    assert amount == eval(repr(amount)) == pickle.loads(pickle.dumps(amount))
    assert repr(Money.from_minor_units(1, "ETH/12")) == "Money('0.000000000001 ETH/12')"
    with pytest.raises(holdback.InvalidInput):
        Money("1.5 USDC")


@pytest.mark.parametrize("price", ["0.25 USDC", (Decimal("0.25"), "USDC"), Money("0.25 USDC/6")])
async def test_a_unit_goes_in_in_every_form_of_money(new_gate, price):
    gate = new_gate()
    await gate.declare_unit("USDC", 6)
    await gate.set_budget("wallet", (Decimal(2), "USDC"), per_call=price)
    order = await guarded(gate, price=lambda _: price)({}, hold=price, budget="wallet")
    assert (await order.settled(60)).needs == []
    budget = await gate.budget("wallet")
    assert order.total == budget.spent == budget.per_call == Money("0.25 USDC/6")
    assert str(budget.available) == "1.750000 USDC"


async def test_an_entrys_amounts_are_exact_in_any_decimal_context(new_gate):
    gate = new_gate()
    await (await guarded(gate)({}, hold="1234567.89 USD")).settled(60)
    with decimal.localcontext(prec=3):
        [close, _] = [entry async for entry in gate.journal(newest_first=True)]
    assert (str(close.held), str(close.spent)) == ("-1234567.89", "1234567.89")
    assert close.at.tzinfo is UTC
    with pytest.raises(holdback.InvalidInput, match="time zone"):
        await anext(gate.journal(since=datetime(2026, 1, 1)))


@pytest.mark.parametrize("terms", [{"budgets": "q4"}, {"labels": {"a": 1}}, {"reader": "nobody"}])
async def test_terms_of_the_wrong_shape_hold_nothing(new_gate, stock_agent, terms):
    gate = new_gate()
    acme = await gate.connect((await stock_agent()).url)
    with pytest.raises(holdback.InvalidInput):
        await acme.delegate("chairs", hold="1.00 USD", **terms)
    assert [entry async for entry in gate.journal()] == []


async def test_a_gate_lists_only_its_own_delegations(new_gate):
    ours, theirs = new_gate(), new_gate(delegator="https://other.example")
    order = await guarded(ours)({}, hold="1.00 USD")
    await guarded(theirs)({}, hold="1.00 USD")
    assert [it.id async for it in ours.delegations()] == [order.id]


def test_the_blocking_face_iterates_approves_and_returns(tmp_path, oversight_key):
    refunded = []
    gate = holdback.sync.Gate(tmp_path / "holds.db", delegator=BUYER, oversight=oversight_key)
    charge = guarded(gate, undo=lambda it: refunded.append(it), verify=lambda it: it in refunded)
    with gate.running():
        gate.set_budget("q4", "100.00 USD", approval_over="5.00 USD")
        order = charge({}, hold="10.00 USD", budget="q4")
        [waiting] = gate.delegations(needs_person=True)
        with pytest.raises(holdback.InvalidInput, match="not its path"):
            waiting.approve(by="ann", signer="oversight.jwk")
        assert waiting.approve(by="ann", signer=oversight_key).approval == "approved"
        assert order.settled(60).spent == 10_00
        back = order.take_back("wrong colour")
        assert back.settled(60) == back.view == ("closed", 10_00, 10_00, "compensated", "observed")
        assert next(gate.journal()).limit == Money("100.00 USD")
        assert sum(entry.spent for entry in gate.journal(budget="q4")) == order.total.amount == 0
