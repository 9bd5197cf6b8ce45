"""The same money stories in each SDK. Every one ends with its budgets equal to their journals."""

import json
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from conftest import Orders
from harness import Buyer, Refused, until
from provider import Provider
from script import SUPPLIER, task

import holdback

TOTALS = ("held", "spent", "written_off")
ANN = {"by": "ann", "reason": "agreed"}


class Company(Orders):
    """A buyer with a budget of one test's own. Other budgets are named after it."""

    def __init__(self, peer):
        super().__init__(peer)
        self.name = str(uuid.uuid4())
        self.budgets = set()
        self.set_budget(self.name, "2000.00 USD")

    def set_budget(self, name, limit, **terms):
        self.do("set_budget", name=name, limit=limit, **terms)
        self.budgets.add(name)
        return name

    def below(self, name, limit, **terms):
        return self.set_budget(f"{self.name} {name}", limit, parent=self.name, **terms)

    def place(self, supplier, **terms):
        return super().place(supplier, **{"budget": self.name, "hold": "1000.00 USD"} | terms)

    def pay(self, total, **terms):
        terms = {"key": str(uuid.uuid4()), "budget": self.name, "hold": "1000.00 USD"} | terms
        self.do("perform", request={"total": total}, **terms)
        return terms["key"]

    def used(self, name=None):
        budget = self.do("budget", name=name or self.name)
        return tuple(budget[total] for total in TOTALS)

    def story(self, *fields):
        entries = self.do("journal", budget=self.name)
        return [
            tuple(it[name] for name in ("event", *fields)) for it in entries if it["delegation"]
        ]

    def has(self, key, **wanted):
        until(f"{key} has {wanted}", lambda: wanted.items() <= self.do("books", key=key).items())


def refusal(code, call, *arguments, **fields):
    with pytest.raises(Refused) as caught:
        call(*arguments, **fields)
    assert caught.value.code == code, caught.value
    return caught.value


@pytest.fixture(scope="module")
def psp():
    with Provider() as psp:
        yield psp


@pytest.fixture(scope="module")
def peer(language, key, psp, tmp_path_factory):
    recipe = {"url": psp.url, "steps": ["find", "undo", "verify", "price"], "lease": 60_000}
    config = {"oversight": str(key), "recipe": recipe, "reader": True, "require_budget": True}
    with Buyer(language, tmp_path_factory.mktemp("money") / "holds.db", **config) as peer:
        yield peer


@pytest.fixture
def company(peer, psp):
    psp.refunds_are_pending = False
    company = Company(peer)
    yield company
    for name in company.budgets:
        entries = company.do("journal", budget=name)
        assert company.used(name) == tuple(sum(it[total] for it in entries) for total in TOTALS)


@pytest.fixture
def quoting(agent):
    """It asks a question, and completes when that is answered."""

    def take(call):
        agent.state = "completed" if "taskId" in call.params["message"] else "input_required"
        return {"task": task(agent.state)}

    agent.on_work = take
    return agent


# Raises and prices


def test_a_quote_is_answered_only_if_the_hold_can_be_raised_to_it(company, quoting):
    key = company.place(quoting)
    refused = refusal(
        "budget_exceeded", company.do, "answer", key=key, text="y", hold="2000.01 USD"
    )
    assert (refused.detail["budget"], refused.detail["available"]) == (company.name, 1000_00)
    assert (len(quoting.work()), company.used()) == (1, (1000_00, 0, 0))

    company.do("answer", key=key, text="yes", hold="1400.00 USD")
    assert company.until(key, reason="completed")["spent"] == 1400_00
    assert company.story("held", "spent") == [
        ("hold", 1000_00, 0),
        ("raise", 400_00, 0),
        ("close", -1400_00, 1400_00),
    ]


def test_a_hold_is_raised_and_never_lowered(company, agent):
    key = company.place(agent)
    company.do("raise_to", key=key, amount="1200.00 USD", **ANN)
    with pytest.raises(Refused, match="lower"):
        company.do("raise_to", key=key, amount="1100.00 USD")
    company.place(agent, key=key)  # The business key goes by the opening amount.
    assert (len(agent.work()), company.used()) == (1, (1200_00, 0, 0))
    assert company.story("by", "reason")[-1] == ("raise", "ann", "agreed")
    company.undo(key)
    assert company.used() == (0, 0, 0)


def test_more_than_the_hold_is_accepted_only_with_over_and_is_flagged(company, agent):
    agent.state = "completed"
    key = company.place(agent, settle="manual")
    with pytest.raises(Refused, match="over"):
        company.do("accept", key=key, amount="2100.00 USD")
    company.do("accept", key=key, amount="2100.00 USD", over=True, reference="INV-7")
    company.has(key, total="2100.00 USD", needs=["overrun"], references=["INV-7"])
    assert company.used() == (0, 2100_00, 0)
    assert company.do("budget", name=company.name)["available"] == 0
    refusal("budget_exceeded", company.place, agent, hold="0.01 USD")

    assert len(company.do("delegations", budget=company.name, needs_person=True)) == 1
    company.do("acknowledge", key=key, **ANN)
    assert company.do("delegations", budget=company.name, needs_person=True) == []


@pytest.mark.parametrize(
    ("price", "total", "needs"),
    [
        ("870.50 USD", "870.50 USD", []),
        ("1400.00 USD", "1400.00 USD", ["overrun"]),
        ("ask sales", "1000.00 USD", ["flagged"]),
    ],
)
def test_a_reader_settles_work_at_its_price(company, agent, price, total, needs):
    agent.on_work = {"task": task("completed", text=json.dumps({"id": "PO-1", "total": price}))}
    key = company.place(agent, reader="invoice")
    company.until(key, reason="completed")
    company.has(key, total=total, needs=needs, references=["PO-1"])


# Returns and corrections


def test_a_return_is_credited_on_a_receipt(company, agent):
    agent.state = "completed"
    key = company.place(agent)
    company.until(key, reason="completed")
    closed = company.do("returned", key=key, reason="wrong colour", by="ann")
    assert closed == {
        **{"obligation": "closed", "amount": 1000_00, "credited": 1000_00},
        **{"reason": "no_compensation_required", "basis": "signed"},
    }
    assert (company.view(key)["spent"], company.used()) == (1000_00, (0, 0, 0))
    company.has(key, total="0.00 USD")
    assert ("return", "ann", "wrong colour") in company.story("by", "reason")


def test_a_return_credits_nothing_until_the_refund_reads_back_and_then_once(company, psp):
    psp.refunds_are_pending = True
    key = company.pay("900.00 USD")
    company.until(key, reason="completed")
    charge = psp.charges[-1]
    with ThreadPoolExecutor(4) as callers:
        opened = callers.map(lambda _: company.do("take_back", key=key, reason="no"), range(4))
    assert {(it["amount"], it["credited"], it["reason"]) for it in opened} == {(900_00, 0, None)}
    until("the refund is asked for", lambda: charge["refunds"])
    refusal("compensation_unconfirmed", company.do, "returned", key=key, reason="no", timeout=100)
    assert company.used() == (0, 900_00, 0)

    charge["refunded"] = True
    closed = company.do("returned", key=key, reason="no")
    assert (closed["credited"], closed["basis"], charge["refunds"]) == (900_00, "observed", 1)
    assert company.used() == (0, 0, 0)


def test_a_correction_goes_by_the_entries_that_its_signer_saw(company):
    key = company.pay("900.00 USD")
    company.until(key, reason="completed")
    company.do("correct", key=key, total="950.00 USD", **ANN)
    company.do("look", key=key)
    company.do("returned", key=key, reason="wrong colour")
    refusal("changed", company.do, "correct", key=key, total="940.00 USD", **ANN)
    company.do("correct", key=key, total="25.00 USD", by="bob", reason="restocking")
    company.has(key, total="25.00 USD")
    corrections = [it[1:] for it in company.story("spent", "by") if it[0] == "correction"]
    assert corrections == [(50_00, "ann"), (25_00, "bob")]


# Approvals


def test_work_is_held_and_not_sent_until_another_with_the_right_key_approves(
    company, agent, tmp_path
):
    approver = holdback.SigningKey.generate()
    approver.save(path := str(tmp_path / "approver.jwk"))
    keys = json.dumps({"keys": [approver.public_jwk]})
    company.set_budget(company.name, "2000.00 USD", approval_over="500.00 USD", approval_keys=keys)
    key = company.place(agent, actor="bot")
    company.has(key, held=1000_00, approval="awaited", needs=["approval"], actor="bot")
    for decision in (ANN, {"by": "bot", "signer": path}):
        with pytest.raises(Refused):
            company.do("approve", key=key, **decision)
    assert agent.work() == []

    company.do("approve", key=key, signer=path, **ANN)
    assert company.do("approved", key=key) == "approved"
    company.until(key, task="working")
    assert len(agent.work()) == 1
    company.undo(key)


def test_a_denial_frees_the_hold_and_calls_nothing(company, psp):
    company.set_budget(company.name, "2000.00 USD", approval_over="500.00 USD")
    calls = psp.runs["call"]
    key = company.pay("900.00 USD")
    company.do("deny", key=key, **ANN)
    refusal("not_allowed", company.do, "approved", key=key)
    assert (company.view(key)["reason"], company.used()) == ("never_started", (0, 0, 0))
    assert psp.runs["call"] == calls


def test_a_raise_is_approved_for_the_amount_that_the_approver_saw(company, quoting):
    company.set_budget(company.name, "2000.00 USD", approval_over="1000.00 USD")
    key = company.place(quoting)
    company.do("raise_to", key=key, amount="1100.00 USD")
    company.do("look", key=key)
    company.do("deny", key=key, **ANN)
    company.has(key, held=1000_00, approval="denied")

    company.do("look", key=key)
    answer = {"key": key, "text": "yes", "hold": "1900.00 USD"}
    refusal("approval_required", company.do, "answer", **answer)
    refusal("changed", company.do, "approve", key=key, **ANN)
    assert (len(quoting.work()), company.used()) == (1, (1000_00, 0, 0))
    company.do("approve", key=key, **ANN)
    company.do("answer", **answer)
    assert company.until(key, reason="completed")["spent"] == 1900_00


# Budgets


def test_a_hold_takes_all_of_its_budgets_or_none(company):
    ops = company.below("ops", "1500.00 USD", per_call="1200.00 USD")
    sales = company.below("sales", "1500.00 USD")
    project = company.set_budget(f"{company.name} project", "1100.00 USD")
    company.until(company.pay("1000.00 USD", budget=ops, budgets=[project]), reason="completed")
    for terms, cause in [
        ({"budget": sales, "hold": "1000.01 USD"}, (company.name, "limit")),
        ({"budget": sales, "budgets": [project], "hold": "100.01 USD"}, (project, "limit")),
    ]:
        refused = refusal("budget_exceeded", company.pay, "1.00 USD", **terms)
        assert (refused.detail["budget"], refused.detail["cause"]) == cause
        assert cause[0] in str(refused)
    assert [company.used(it)[1] for it in (None, ops, project)] == [1000_00] * 3
    assert company.used(sales) == (0, 0, 0)


def test_terms_stay_until_they_are_cleared_and_a_freeze_until_it_is_lifted(company):
    terms = {"period": "year+02:00", "per_call": "10.00 USD", "approval_over": "0.00 USD"}
    ops = company.below("ops", "100.00 USD", supplier="https://other.example", **terms)
    company.do("freeze", name=ops, **ANN)
    company.set_budget(ops, "200.00 USD")
    budget = company.do("budget", name=ops)
    year = int(budget["current_period"][:4])
    assert budget == {
        **{"limit": 200_00, "held": 0, "spent": 0, "written_off": 0, "available": 200_00},
        **{"parent": company.name, "period": "year+02:00", "supplier": "https://other.example"},
        **{"per_call": 10_00, "approval_over": 0, "frozen": True},
        "current_period": budget["current_period"],
        "resets_at": datetime(year, 12, 31, 22, tzinfo=UTC).timestamp() * 1000,
    }

    def cause(hold):
        refused = refusal("budget_exceeded", company.pay, hold, budget=ops, hold=hold)
        return refused.detail["cause"]

    assert cause("1.00 USD") == "frozen"
    company.do("unfreeze", name=ops)
    assert cause("10.01 USD") == "per_call"
    company.set_budget(ops, "200.00 USD", clear=["per_call", "approval_over"])
    company.until(company.pay("50.00 USD", budget=ops, hold="50.00 USD"), reason="completed")
    with pytest.raises(Refused, match="force"):
        company.set_budget(ops, "20.00 USD")
    company.set_budget(ops, "20.00 USD", force=True, **ANN)

    entries = company.do("journal", budget=ops, newest_first=True)
    assert [entries[0][it] for it in ("event", "limit", "by")] == ["budget", 20_00, "ann"]
    assert entries[1]["budgets"] == {ops: budget["current_period"], company.name: None}


def test_a_gate_that_requires_a_budget_takes_the_suppliers_own(company, agent):
    with pytest.raises(Refused, match="budget"):
        Orders.place(company, agent)
    assert agent.work() == []
    company.set_budget(company.name, "2000.00 USD", supplier=SUPPLIER)
    key = Orders.place(company, agent)
    assert company.used() == (10_00, 0, 0)
    company.undo(key)
    company.set_budget(company.name, "2000.00 USD", clear=["supplier"])


def test_a_unit_is_read_and_written_with_its_own_decimals(company):
    wallet = f"{company.name} wallet"
    with pytest.raises(Refused, match="USDC"):
        company.set_budget(wallet, "5 USDC")
    company.do("declare_unit", code="USDC", decimals=6)
    company.set_budget(wallet, "5 USDC", approval_over="1 USDC")
    key = company.pay("1.000001 USDC", budget=wallet, hold="1.5 USDC")
    company.do("approve", key=key, **ANN)
    company.has(key, held=0, total="1.000001 USDC")
    close = company.do("journal", budget=wallet)[-1]
    assert [close[it] for it in ("currency", "held", "spent")] == ["USDC/6", -1_500_000, 1_000_001]
    with pytest.raises(Refused, match="USDC"):
        company.pay("1.00 USD", budget=wallet, hold="1.00 USD")


# Reading


def test_the_journal_and_the_list_find_work_by_who_asked_and_what_for(company, psp, agent):
    began = round(time.time() * 1000) - 1
    who = {"actor": company.name, "labels": {"team": company.name, "site": "Zürich"}}
    company.pay("1.00 USD", hold="1.00 USD")
    paid = company.pay("1.00 USD", hold="2.00 USD", reference=company.name, summary="pens", **who)
    company.until(paid, reason="completed")
    company.has(paid, **who)
    key = company.place(agent, **who)

    first, second = company.do("delegations", actor=company.name)
    for query, found in [
        ({"label": f"team={company.name}", "newest_first": True}, [second, first]),
        ({"actor": company.name, "obligations": ["closed"]}, [first]),
        ({"budget": company.name, "supplier": SUPPLIER, "since": began}, [second]),
        ({"reference": company.name}, [first]),
        ({"budget": company.name, "until": began - 60_000}, []),
        ({"budget": company.name, "disputed": True}, []),
    ]:
        assert company.do("delegations", **query) == found, query

    hold, close = company.do("journal", delegation=first)
    assert began <= hold.pop("at") <= close["at"] and hold.pop("id") != close["id"]
    assert hold == who | {
        **{"event": "hold", "delegation": first, "supplier": psp.url, "currency": "USD"},
        **{"budgets": {company.name: None}, "held": 2_00, "spent": 0, "written_off": 0},
        **{"limit": None, "by": company.name, "reason": "pens"},
    }
    assert len(company.do("journal", label=f"team={company.name}", since=began)) == 3
    assert company.do("journal", actor=company.name, period="2001") == []
    company.undo(key)


def test_a_list_and_the_journal_go_on_past_one_page(company):
    company.set_budget(company.name, "2000.00 USD", approval_over="0.00 USD")
    terms = {"request": {}, "budget": company.name, "hold": "1.00 USD"}
    ids = [company.do("perform", **terms) for _ in range(55)]
    assert sorted(company.do("delegations", budget=company.name)) == sorted(ids)
    assert sorted(id for _, id in company.story("delegation")) == sorted(ids)
