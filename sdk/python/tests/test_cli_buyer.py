"""The subcommands that read and settle a buyer's holds, on both databases."""

import csv
import io
import json
import socket
import sqlite3
from pathlib import Path

import pytest
from cli_support import ACME, BUYER, HOUR, Buyer, arun, run

import holdback
from holdback._cli import store
from holdback.testing import FakeSupplier

GLOBEX = "https://globex.example"


@pytest.fixture
async def buyer(store_location, tmp_path, monkeypatch):
    monkeypatch.setattr(store, "PAGE_ROWS", 2)
    buyer = Buyer(store_location, tmp_path)
    assert (await buyer.run("budget", "q4", "50000.00", "USD")).code == 0
    await buyer.open("working", hold="10.00 USD", key="req-1", budget="q4")
    await buyer.open("canceled", key="req-12", budget="q4", ago=2 * HOUR)
    await buyer.cancel("canceled", ago=2 * HOUR)
    await buyer.open("plain", hold="5000 JPY", supplier=GLOBEX, plain=True, ago=50 * HOUR)
    await buyer.cancel("plain")
    await buyer.open("undone", key="req-3", budget="q4", fee_cap="25.00 USD")
    await buyer.undo("undone", fee=2500)
    return buyer


async def listed(buyer, *flags):
    ran = await buyer.run("list", "--json", *flags)
    assert (ran.code, ran.err) == (0, "")
    return {view["id"] for view in ran.json}


async def test_list_filters_and_searches(buyer):
    for flags, ids in [
        ((), "working canceled plain"),
        (("--all",), "working canceled plain undone"),
        (("--supplier", GLOBEX), "plain"),
        (("--obligation", "open", "--obligation", "closed"), "working undone"),
        (("--min-amount", "10.00 USD"), "working canceled"),
        (("--min-amount", "10.01 USD"), "canceled"),
        (("--max-amount", "10.00 USD"), "working"),
        (("--older-than", "1h"), "canceled plain"),
        (("--older-than", "1h", "--newer-than", "2d"), "canceled"),
        (("--limit", "2"), "canceled plain"),
        (("--search", "req-1"), "working"),
        (("--search", "t-plain"), "plain"),
        (("--search", "po-undone"), "undone"),
        (("--search", "compensated"), ""),
        (("--search", "%' OR ''='"), ""),
    ]:
        assert await listed(buyer, *flags) == set(ids.split()), flags


async def test_list_shows_the_view_as_it_is_now(buyer):
    await buyer.open("stale", stale_after=HOUR, ago=2 * HOUR)
    assert (await buyer.row("delegations", "stale"))["obligation"] == "open"
    assert await listed(buyer, "--obligation", "escalated") == {"stale"}


async def test_the_table_is_oldest_first_and_says_what_it_left_out(buyer):
    lines = (await buyer.run("list")).out.splitlines()
    lines = [line for line in lines if not any(it in line for it in ("ordered:", "a person"))]
    assert [line.split()[0] for line in lines[1:5]] == ["plain", "canceled", "last", "working"]
    assert lines[2].split()[-4:] == ["1250.00", "USD", "2h", "now"]
    assert "ReadError" in lines[3]
    assert lines[-2] == "3 delegations, with 5000 JPY and 1260.00 USD held."
    assert (await buyer.run("list", "--supplier", "nobody")).out.splitlines() == [
        "Nothing matches. Filtered out: 3 delegations.",
        "1 in the store needs a person.",
        "Left out: 1 closed delegation. Add --all to see what has closed.",
    ]


async def test_csv_has_a_cancelled_task_as_pending_and_no_formula(buyer):
    await buyer.open("odd", key='=HYPERLINK("x");=1,é', supplier="@SUM(1)")
    ran = await buyer.run("list", "--csv", "--all")
    rows = {row["id"]: row for row in csv.DictReader(io.StringIO(ran.out))}
    columns = ("task", "status", "receipt", "held", "spent")
    assert {id: [rows[id][name] for name in columns] for id in ("canceled", "plain", "undone")} == {
        "canceled": ["canceled", "pending", "", "1250.00", "0.00"],
        "plain": ["canceled", "pending", "", "5000", "0"],
        "undone": ["canceled", "settled", "compensated", "0.00", "25.00"],
    }
    assert rows["odd"]["business_key"] == '\'=HYPERLINK("x");=1,é'
    assert rows["odd"]["supplier"] == "'@SUM(1)"


async def test_others_text_cannot_drive_the_terminal(buyer):
    await buyer.open("odd", key="k\u202e")
    await buyer.undo("odd", effect={"key": "\x1b]0;x\x07\nAll is sound.", "kind": "\x9b2J"})
    for args in (("list", "--all"), ("list", "--all", "--csv"), ("show", "odd")):
        ran = await buyer.run(*args)
        assert "k\\u202e" in ran.out
        assert ran.out.replace("\n", "").isprintable()
        assert "\nAll is sound." not in ran.out


async def test_a_damaged_state_is_named_and_stops_nothing(buyer):
    await buyer.execute("UPDATE holdback_delegations SET state = 'x' WHERE id = 'canceled'")
    ran = await buyer.run("list", "--json")
    assert (ran.code, {view["id"] for view in ran.json}) == (1, {"working", "plain"})
    assert "canceled is damaged" in ran.err
    assert "canceled is damaged" in (await buyer.run("show", "canceled")).err
    ran = await buyer.run("retry", "--all", "--json")
    assert (ran.code, ran.json["changed"]) == (1, ["plain", "working"])
    assert [(it["id"], it["error"]) for it in ran.json["failed"]] == [("canceled", "corrupt_state")]


@pytest.mark.parametrize("store_location", ["sqlite"], indirect=True)
@pytest.mark.parametrize("damage", ["CAST(x'ff' AS TEXT) || state", "x'00ff'"])
async def test_so_is_one_that_is_no_longer_text(buyer, damage):
    await buyer.execute(f"UPDATE holdback_delegations SET state = {damage} WHERE id = 'plain'")
    ran = await buyer.run("list", "--json")
    assert (ran.code, {view["id"] for view in ran.json}) == (1, {"working", "canceled"})
    assert [it["id"] for it in (await buyer.run("verify", "--json")).json["findings"]] == ["plain"]


async def test_show_tells_the_story_the_evidence_and_what_would_close_it(buyer):
    story = (await buyer.run("show", "req-3", "--json")).json
    assert [it["event"] for it in story["records"]][-2:] == ["receipt_accepted", "closed"]
    assert [(it["kid"], it["claims"]["fee"]) for it in story["evidence"]] == [("supplier-1", 2500)]
    assert story["would_close"] == []
    text = (await buyer.run("show", "undone")).out
    assert "25.00 USD spent, 1225.00 USD released" in text
    assert "purchase_order po-undone: undone" in text
    assert "A receipt from the supplier" in (await buyer.run("show", "canceled")).out
    assert (await buyer.run("show", "nothing")).code == 2

    await buyer.open("again", key="req-3", supersedes="undone")
    assert (await buyer.run("show", "req-3", "--json")).json["id"] == "again"


async def test_show_does_not_tell_a_story_that_was_altered(buyer):
    await buyer.execute("UPDATE holdback_records SET line = REPLACE(line, 'revoked', 'forged')")
    ran = await buyer.run("show", "canceled")
    assert ran.code == 1
    assert "1250.00 USD held" in ran.out
    assert "forged" not in ran.out


async def test_revoke_keeps_the_hold_and_paid_work_refuses_it(buyer):
    view = (await buyer.run("revoke", "working", "--reason", "duplicate", "--json")).json
    assert (view["obligation"], view["held"]) == ("revocation_pending_compensation", 1000)
    assert "reason duplicate" in (await buyer.run("show", "working")).out

    await buyer.open("manual", settle="manual", task="COMPLETED")
    view = (await buyer.run("accept", "manual", "--amount", "1000.00 USD", "--json")).json
    assert (view["spent"], view["released"]) == (100000, 25000)
    ran = await buyer.run("revoke", "manual", "--json")
    assert (ran.code, ran.json["error"]) == (1, "not_allowed")


async def test_a_ruling_moves_the_money_and_the_budget(buyer, tmp_path):
    signed = ("--key", buyer.oversight, "--reason", "they are insolvent")
    run("keygen", tmp_path / "stranger.jwk")
    for args, code in [
        (("undone", *signed), 1),
        (("write_off", "--key", tmp_path / "stranger.jwk", "--reason", "mine"), 1),
        (("write_off", "--key", tmp_path / "stranger.jwks", "--reason", "public"), 2),
        (("write_off", "--key", buyer.oversight), 2),
        (("write_off", "--key", buyer.oversight, "--reason", " "), 2),
        (("write_off", *signed, "--amount", "300.00 EUR"), 2),
    ]:
        assert (await buyer.run("rule", "canceled", *args)).code == code, args
    assert (await buyer.view("canceled"))["held"] == 125000

    ran = await buyer.run(
        "rule", "canceled", "write-off", *signed, "--amount", "300.00 USD", "--by", "dana"
    )
    assert "300.00 USD written off, 950.00 USD released" in ran.out
    assert "dana, with the key oversight-1" in (await buyer.run("show", "canceled")).out
    budget = (await buyer.run("budget", "q4", "--json")).json
    assert [budget[name] for name in ("held", "spent", "written_off")] == [1000, 2500, 30000]
    assert budget["available"] == 5000000 - 33500


async def test_a_contradicting_ruling_moves_nothing_and_is_listed_as_disputed(buyer):
    signed = ("--key", buyer.oversight, "--reason", "read the books")
    assert (await buyer.run("rule", "plain", "undone", *signed)).code == 0
    ran = await buyer.run("rule", "plain", "keep", *signed)
    assert ran.code == 1
    assert "no money moved" in ran.out
    [view] = (await buyer.run("list", "--supplier", GLOBEX, "--json")).json
    assert (view["status"], view["released"]) == ("disputed", 5000)


async def test_a_receipt_under_a_new_key_counts_after_rekey(buyer, tmp_path):
    run("keygen", tmp_path / "new.jwk")
    receipt = buyer.receipt("canceled", holdback.SigningKey.load(tmp_path / "new.jwk"))
    (tmp_path / "receipt").write_bytes(f"\ufeff{receipt}\r\n".encode())
    present = ("present", "canceled", tmp_path / "receipt", "--json")
    ran = await buyer.run(*present)
    assert (ran.code, ran.json["error"]) == (1, "evidence_refused")

    keys = ("--keys", tmp_path / "new.jwks", "--json")
    assert (await buyer.run("rekey", "--all", *keys)).code == 2
    ran = await buyer.run("rekey", "--supplier", ACME, *keys)
    assert ran.json == {"changed": ["canceled", "working"], "failed": []}
    assert (await buyer.run(*present)).json["reason"] == "compensated"


async def test_retry_makes_the_next_attempt_due_at_once(buyer):
    await buyer.open("fresh")
    await buyer.cancel("fresh", ago=-30_000)
    before = await buyer.row("delegations", "fresh")
    assert (await buyer.run("retry", "fresh")).code == 0
    assert (await buyer.row("delegations", "fresh"))["due_at"] < before["due_at"]


async def test_what_settles_a_hold_takes_any_name_that_show_takes(buyer):
    await buyer.open("manual", key="req-4", settle="manual", task="COMPLETED")
    signed = ("--key", buyer.oversight, "--reason", "insolvent")
    for args, id in [
        (("accept", "req-4"), "manual"),
        (("accept", " req-4\r\n"), "manual"),
        (("revoke", "t-working"), "working"),
        (("rule", "req-12", "write_off", *signed), "canceled"),
    ]:
        ran = await buyer.run(*args, "--json")
        assert (ran.code, ran.json["id"]) == (0, id), args
    assert (await buyer.run("retry", "req-1", "--json")).json["changed"] == ["working"]


async def test_a_name_that_fits_two_delegations_settles_neither(buyer):
    await buyer.open("twin")
    await buyer.execute("UPDATE holdback_delegations SET task_id = 't-working' WHERE id = 'twin'")
    ran = await buyer.run("revoke", "t-working")
    assert ran.code == 2
    assert "fits 2 delegations: twin, working" in ran.err
    assert await listed(buyer, "--obligation", "open") == {"twin", "working"}


async def test_revoking_an_identity_escalates_its_holds_and_bars_new_ones(buyer):
    ran = await buyer.run("revoke-identity", f"{ACME}/")
    assert ran.code == 2
    assert f"Did you mean '{ACME}'?" in ran.err

    ran = await buyer.run("revoke-identity", ACME, "--reason", "key leaked", "--json")
    assert (ran.code, sorted(ran.json["changed"])) == (0, ["canceled", "working"])
    assert await listed(buyer, "--obligation", "escalated") == {"canceled", "working"}
    assert (await buyer.run("revoke-identity", "https://new.example", "--force")).code == 0
    for supplier in (ACME, "https://new.example"):
        with pytest.raises(holdback.NotAllowed):
            await buyer.open("next", supplier=supplier)


async def test_a_budget_cannot_shrink_below_its_use_or_change_currency(buyer):
    assert (await buyer.run("budget", "q4", "1.00 USD")).code == 1
    assert (await buyer.run("budget", "q4", "90000.00 EUR")).code == 2
    assert (await buyer.run("budget", "q5")).code == 2
    [_, line] = (await buyer.run("budget")).out.splitlines()
    assert line.split()[1::2] == ["50000.00", "1260.00", "25.00", "0.00", "48715.00"]


async def test_a_running_worker_does_what_the_command_recorded(store_location, new_gate):
    gate = new_gate(store_location, delegator=BUYER)
    async with FakeSupplier() as acme, gate.running():
        order = await (await gate.connect(acme.url)).delegate("40 chairs", hold="1250.00 USD")
        placed = await acme.next_order()
        assert (await arun("--store", store_location, "revoke", order.id)).code == 0
        assert (await order.settled(timeout=60)).reason == "compensated"
        assert not placed.open
    ran = await arun("--json", "--store", store_location, "show", placed.key)
    assert ran.json["id"] == order.id
    assert (await arun("verify", "--store", store_location)).code == 0
    ran = await arun("list", "--store", store_location)
    assert ran.out.startswith("Nothing is held or disputed.\nLeft out: 1 closed delegation.")


async def test_only_setting_a_budget_creates_a_store(store_location, monkeypatch):
    monkeypatch.setenv("HOLDBACK_STORE", store_location)
    for args in (("list",), ("verify",), ("budget",), ("budget", "q4", "12,5 USD"), ("list",)):
        assert (await arun(*args)).code == 2
    assert not Path(store_location).exists()
    assert (await arun("budget", "q4", "1.00 USD")).code == 0
    assert (await arun("list")).out == "The store has no delegations.\n"
    assert json.loads((await arun("list", "--json")).out) == []


def test_what_is_no_store_is_left_as_it_was(tmp_path, monkeypatch):
    monkeypatch.delenv("HOLDBACK_STORE", raising=False)
    assert "--store" in run("list").err
    erp = sqlite3.connect(tmp_path / "erp.db")
    erp.execute("CREATE TABLE orders (id)")
    erp.close()
    (tmp_path / "notes.txt").write_text("not a database, though it is long enough to be one")
    for name, cause in (("erp.db", "not a Holdback store"), ("notes.txt", "not a SQLite database")):
        before = (tmp_path / name).read_bytes()
        ran = run("list", "--store", tmp_path / name)
        assert (ran.code, (tmp_path / name).read_bytes()) == (2, before)
        assert cause in ran.err


def test_a_database_that_cannot_be_reached_is_a_message_with_no_password():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        for port in (bound.getsockname()[1], "hunter2"):
            ran = run("list", "--store", f"postgresql://me:hunter2@127.0.0.1:{port}/holds")
            assert ran.code == 2
            assert "hunter2" not in ran.err
