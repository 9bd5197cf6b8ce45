"""Budgets, approvals, raises, returns, corrections and the journal, as an operator has them."""

import csv
import io
import json
from datetime import UTC, datetime

import pytest
from cli_support import ACME, HOUR, Buyer, run
from test_cli_report import Page

import holdback
from holdback._cli import store


@pytest.fixture
async def buyer(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "PAGE_ROWS", 2)
    buyer = Buyer(str(tmp_path / "holds.db"), tmp_path)
    await done(buyer, "budget", "company", "9000.00 USD")
    await done(buyer, "budget", "ops", "5000.00 USD", "--parent", "company", "--period", "year")
    return buyer


async def done(buyer, *args):
    ran = await buyer.run(*args, "--json")
    assert (ran.code, ran.err) == (0, ""), args
    return ran.json


async def refused(buyer, *args):
    ran = await buyer.run(*args, "--json")
    assert ran.code != 0, args
    return ran.json["error"]


async def sheet(buyer, *args):
    return list(csv.DictReader(io.StringIO((await buyer.run(*args)).out)))


def signed(buyer, by="dana"):
    return ("--key", buyer.oversight, "--reason", "checked", "--by", by)


async def test_budgets_are_a_tree_whose_terms_stay_until_cleared(buyer):
    terms = ("--per-call", "2000.00 USD", "--supplier", ACME, "--approval-over", "1500.00 USD")
    await done(buyer, "budget", "acme", "3000.00 USD", "--parent", "ops", *terms)
    await buyer.open("chairs")
    lines = (await buyer.run("budget")).out.splitlines()[1:]
    assert [(line[:8], line.split()[3]) for line in lines if "(" not in line] == [
        *(("company ", "1250.00"), ("  ops   ", "1250.00"), ("    acme", "1250.00"))
    ]
    assert "one hold at most 2000.00 USD; approval over 1500.00 USD" in lines[-1]

    budget = await done(buyer, "budget", "acme", "4000.00 USD", "--clear", "per-call")
    assert (budget["parent"], budget["approval_over"]) == ("ops", 150000)
    assert "per_call" not in budget
    [period] = (await done(buyer, "budget", "ops", "--periods"))["periods"]
    assert (period["period"], period["held"]) == (f"{datetime.now(UTC):%Y}", 125000)
    for args in (("--freeze",), ("ops", "--force"), ("ops", "--period", "fortnight")):
        assert await refused(buyer, "budget", *args) == "invalid_input"


async def test_freezing_and_forcing(buyer):
    await buyer.open("before", budget="ops")
    assert (await done(buyer, "budget", "company", "--freeze", "--reason", "audit"))["frozen"]
    assert "FROZEN" in (await buyer.run("budget", "company", "9500.00 USD")).out
    with pytest.raises(holdback.BudgetExceeded, match="company"):
        await buyer.open("during", budget="ops")
    await done(buyer, "budget", "company", "--unfreeze")
    await buyer.open("after", budget="ops")

    assert await refused(buyer, "budget", "ops", "1.00 USD") == "budget_exceeded"
    forced = await done(buyer, "budget", "ops", "1.00 USD", "--force")
    assert (forced["held"], forced["available"]) == (250000, 0)


async def test_a_unit_of_the_stores_own(buyer, tmp_path):
    assert await refused(buyer, "budget", "gas", "5 USDC") == "invalid_input"
    await done(buyer, "unit", "USDC", "6")
    assert [it["decimals"] for it in await done(buyer, "unit")] == [6]
    assert (await buyer.run("unit", "USDC", "2")).code != 0
    assert "5.000000 USDC " in (await buyer.run("budget", "gas", "5", "USDC")).out
    await buyer.open("call", hold="0.000125 USDC", budget="gas", task="COMPLETED")
    for args in (("list", "--all", "--csv"), ("export", "--budget", "gas")):
        row = (await sheet(buyer, *args))[-1]
        assert (row["currency"], row["spent"]) == ("USDC", "0.000125")
    (tmp_path / "chain.csv").write_text("Reference,Amount\ncall,0.000125 USDC\n")
    assert (await done(buyer, "reconcile", tmp_path / "chain.csv"))["counts"]["agrees"] == 1


async def test_approving_and_denying(buyer, tmp_path):
    run("keygen", tmp_path / "cfo.jwk")
    terms = ("--approval-over", "1000.00 USD", "--approval-keys", tmp_path / "cfo.jwks")
    await done(buyer, "budget", "ops", *terms)
    for id in ("yes", "no"):
        await buyer.open(id, budget="ops", actor="sam")
    ran = await buyer.run("list", "--needs-person", "--exit-code")
    assert ran.code == 1
    assert "approval: awaited for 1250.00 USD, from an approver of ops" in ran.out

    cfo = ("--key", tmp_path / "cfo.jwk")
    assert await refused(buyer, "approve", "yes", *signed(buyer)) == "evidence_refused"
    assert await refused(buyer, "approve", "yes", *cfo, "--amount", "125.00 USD") == "changed"
    await refused(buyer, "approve", "yes", *cfo, "--by", "sam")
    view = await done(buyer, "approve", "yes", *cfo, "--by", "dana", "--amount", "1250.00 USD")
    assert (view["detail"]["approval"]["state"], view["held"]) == ("approved", 125000)
    assert "approved by dana, for 1250.00 USD" in (await buyer.run("show", "yes")).out
    view = await done(buyer, "deny", "no", *cfo, "--by", "dana", "--reason", "too dear")
    assert (view["reason"], view["released"]) == ("never_started", 125000)
    assert (await buyer.run("list", "--exit-code")).code == 0
    assert (await buyer.run("verify")).code == 0


async def test_a_purchase_from_its_raise_to_its_correction(store_location, tmp_path):
    buyer = Buyer(store_location, tmp_path)
    await done(buyer, "budget", "ops", "5000.00 USD")
    await buyer.open("desks", budget="ops", settle="manual", task="COMPLETED", plain=True)
    assert (await done(buyer, "raise", "desks", "1400.00", "USD"))["held"] == 140000
    await refused(buyer, "accept", "desks", "--amount", "1500.00 USD")
    paid = ("--amount", "1500.00 USD", "--over", "--reference", "INV-9")
    view = await done(buyer, "accept", "desks", *paid)
    assert (view["spent"], view["total"], view["needs"]) == (140000, 150000, ["overrun"])
    assert (await done(buyer, "acknowledge", "INV-9"))["needs"] == []

    ran = await buyer.run("take-back", "INV-9", "--reason", "wrong colour")
    assert "What would close it" in ran.out
    [view] = await done(buyer, "list")
    assert (view["status"], view["total"]) == ("pending", 150000)
    page = tmp_path / "report.html"
    assert (await done(buyer, "report", "-o", page))["returning"] == {"USD": 150000}
    assert [row[-1] for row in Page(page).rows if row[:1] == ["observed"]] == ["1,500.00 USD"]
    ran = await buyer.run("rule", "desks", "keep", "--amount", "50.00 USD", *signed(buyer))
    assert "with 1450.00 USD credited" in ran.out

    seen = (await buyer.view("desks"))["detail"]["last_entry"]
    correct = ("correct", "desks", "60.00 USD", *signed(buyer), "--last-entry", seen)
    assert (await done(buyer, *correct))["total"] == 6000
    assert await refused(buyer, *correct) == "changed"
    shown = " ".join((await buyer.run("show", "desks")).out.split())
    assert "correction - 10.00 USD - dana checked" in shown
    assert "Correction signed by dana, with the key oversight-1 total 60.00 USD" in shown
    assert (await done(buyer, "budget", "ops"))["spent"] == 6000
    assert (await done(buyer, "verify"))["ok"]


async def test_lists_have_what_was_ordered_and_who_asked(buyer):
    who = {"actor": "sam", "labels": {"team": "ops"}, "reference": "Q-17", "budget": "ops"}
    await buyer.open("desks", summary="=12 oak desks", **who)
    await buyer.open("chairs")
    for flags, id in (
        (("--actor", "sam"), "desks"),
        (("--label", "team=ops"), "desks"),
        (("--budget", "company"), "desks"),
        (("--reference", "Q-17"), "desks"),
        (("--search", "Q-17"), "desks"),
        (("--ordered", "oak"), "desks"),
        (("--ordered", "chairs"), "chairs"),
    ):
        assert [it["id"] for it in await done(buyer, "list", *flags)] == [id], flags
    rows = {row["id"]: row for row in await sheet(buyer, "list", "--csv")}
    cells = [rows["desks"][name] for name in ("ordered", "reference", "actor", "labels")]
    assert cells == ["'=12 oak desks", "Q-17", "sam", "team=ops"]
    assert rows["chairs"]["ordered"] == "40 chairs"
    for args in (("list",), ("show", "Q-17")):
        shown = " ".join((await buyer.run(*args)).out.replace(":", "").split())
        assert "ordered =12 oak desks reference Q-17 asked by sam labels team=ops" in shown
    assert "40 chairs" in (await buyer.run("show", "chairs")).out


async def test_the_export_adds_up_to_the_budget(buyer):
    await buyer.open("paid", budget="ops", task="COMPLETED", labels={"team": "ops"}, actor="@sam")
    await buyer.open("held", budget="company", hold="10.00 USD")
    await buyer.open("old", budget="ops", hold="7.00 USD", ago=400 * 24 * HOUR)
    reason = '=HYPERLINK("x")\nnext line'
    await done(
        buyer, "correct", "paid", "1000.00 USD", "--key", buyer.oversight, "--reason", reason
    )

    lines = (await buyer.run("export", "--budget", "company", "--json")).out.splitlines()
    entries = [json.loads(line) for line in lines]
    budget = await done(buyer, "budget", "company")
    for name in ("held", "spent"):
        assert sum(it[name] for it in entries) == budget[name]
    assert entries[-1]["reason"] == reason

    rows = await sheet(buyer, "export", "--label", "team=ops")
    assert [(it["event"], it["held"], it["spent"]) for it in rows] == [
        ("hold", "1250.00", "0.00"),
        ("close", "-1250.00", "1250.00"),
        ("correction", "0.00", "-250.00"),
    ]
    assert (rows[2]["actor"], rows[2]["reason"]) == ("'@sam", '\'=HYPERLINK("x")\\nnext line')
    year = ("--budget", "ops", "--period", f"{datetime.now(UTC):%Y}")
    assert {it["delegation"] for it in await sheet(buyer, "export", *year)} - {""} == {"paid"}
    assert await sheet(buyer, "export", "--period", "1999-01") == []
    for flags in (("--period", "March"), ("--budget", "nothing"), ("--label", "team")):
        ran = await buyer.run("export", *flags)
        assert (bool(ran.code), ran.out) == (True, ""), flags


async def test_rulings_in_bulk(buyer):
    for id in ("a", "b", "c"):
        await buyer.open(id, plain=True, budget="ops", ago=2 * HOUR)
        await buyer.cancel(id, ago=2 * HOUR)
    await buyer.open("running", plain=True, budget="ops")
    rule = ("rule-all", "undone", *signed(buyer))
    assert await refused(buyer, *rule) == "invalid_input"
    assert await refused(buyer, *rule, "--id", "a", "--supplier", ACME) == "invalid_input"

    ran = await buyer.run(*rule, "--supplier", ACME, "--dry-run")
    assert ran.out.endswith("Would rule undone on 3 delegations. Nothing was changed.\n")
    assert (ran.code, ran.err.split()[1]) == (1, "running")
    assert (await done(buyer, "budget", "ops"))["held"] == 500000

    assert (await done(buyer, *rule, "--id", "t-a"))["changed"] == ["a"]
    assert sorted((await done(buyer, *rule, "--older-than", "1h"))["changed"]) == ["b", "c"]
    assert (await done(buyer, "budget", "ops"))["held"] == 125000
    assert (await buyer.run("rule-all", "keep", *signed(buyer), "--id", "a")).code == 1
    assert (await buyer.view("a"))["status"] == "settled"
