"""The subcommands for a supplier's store, on both databases."""

import pytest
from cli_support import HOUR, Seller

from holdback._cli import store
from holdback._host import Command

DAY = 24 * HOUR


@pytest.fixture
async def seller(store_location, monkeypatch):
    monkeypatch.setattr(store, "PAGE_ROWS", 2)
    seller = Seller(store_location)
    return seller


async def remaining(seller):
    return {effect["id"] for effect in (await seller.run("effects", "--all", "--json")).json}


async def test_effects_lists_what_is_in_doubt_or_irreversible(seller):
    await seller.completed("fine")
    await seller.order("doubt", committed=False, arguments='{"note":"\x9b2J"}')
    shipped = await seller.order("shipped")
    await seller.compensate("shipped", undo="irreversible")

    ran = await seller.run("effects", "--json")
    assert {it["id"]: it["status"] for it in ran.json} == {
        "doubt": "in_doubt",
        "shipped": "irreversible",
    }
    text = (await seller.run("effects")).out
    assert "may still land" in text
    assert '{"note":"\\x9b2J"}' in text
    for text, id in ((shipped, "shipped"), ("t-fine", "fine"), ("doubt", "doubt")):
        ran = await seller.run("effects", "--search", text, "--json")
        assert [it["id"] for it in ran.json] == [id]

    await seller.execute("UPDATE holdback_ledgers SET state = 'x' WHERE id = 'doubt'")
    ran = await seller.run("effects", "--json")
    assert (ran.code, [it["id"] for it in ran.json]) == (1, ["shipped"])
    assert "doubt is damaged" in ran.err


async def test_a_repair_leads_to_the_next_receipt(seller):
    key = await seller.order("shipped")
    first = await seller.compensate("shipped", undo="irreversible")
    assert (first["seq"], first["outcome"]) == (1, "partial")

    assert (await seller.run("repair", key, "--reason", "returned", "--fee", "25.00 USD")).code == 0
    assert (await seller.row("ledgers", "shipped"))["due_at"]
    await seller.work()
    second = await seller.compensate("shipped")
    assert (second["seq"], second["outcome"], second["fee"]) == (2, "compensated", 2500)
    assert "No effect needs attention" in (await seller.run("effects")).out
    assert (await seller.run("verify")).code == 0


async def test_a_repair_is_refused_while_the_effect_may_still_land(seller):
    key = await seller.order("doubt", committed=False)
    ran = await seller.run("repair", key, "--reason", "checked", "--json")
    assert (ran.code, ran.json["error"]) == (1, "not_allowed")
    assert (await seller.run("repair", "no-such-key", "--reason", "checked")).code == 2


async def test_purge_takes_only_what_is_finished_and_old(seller):
    for id, age in (("old-1", 100), ("old-2", 95), ("old-3", 120), ("young", 10)):
        await seller.completed(id, ago=age * DAY)
    await seller.order("unfinished", ago=99 * DAY)
    await seller.completed("touched", ago=92 * DAY)
    await seller.compensate("touched")
    await seller.order("irreversible", ago=93 * DAY)
    await seller.compensate("irreversible", undo="irreversible", ago=93 * DAY)
    await seller.order("mislabelled", ago=91 * DAY)
    await seller.execute("UPDATE holdback_ledgers SET finished = 1 WHERE id = 'mislabelled'")
    newest = await seller.row("ledgers", "old-2")

    ran = await seller.run("purge", "--older-than", "90d", "--dry-run", "--json")
    assert ran.json == {"purged": 3, "dry_run": True, "purged_through": None}
    ran = await seller.run("purge", "--older-than", "90d", "--json")
    assert ran.json == {"purged": 3, "dry_run": False, "purged_through": newest["opened_at"]}
    kept = {"young", "unfinished", "touched", "irreversible", "mislabelled"}
    assert await remaining(seller) == kept
    findings = (await seller.run("verify", "--json")).json["findings"]
    assert [it["id"] for it in findings] == ["mislabelled"]

    # Its order stands, so "nothing happened" would be a lie.
    receipt = await seller.compensate("old-1", opened_ago=100 * DAY)
    assert (receipt["outcome"], receipt["seq"]) == ("unknown", 0)


async def test_purge_spares_a_state_that_is_saved_meanwhile(seller, monkeypatch):
    await seller.completed("idle", ago=100 * DAY)
    await seller.completed("woken", ago=95 * DAY)
    idle = await seller.row("ledgers", "idle")
    fetch, raced = Command._read, []

    async def racing(self, read):
        if "FROM holdback_ledger_records" in read["sql"]["sql"] and not raced:
            raced.append(True)
            await seller.compensate("woken")
        return await fetch(self, read)

    monkeypatch.setattr(Command, "_read", racing)
    ran = await seller.run("purge", "--older-than", "90d", "--json")
    assert (ran.json["purged"], ran.json["purged_through"]) == (1, idle["opened_at"])
    assert await remaining(seller) == {"woken"}
    assert (await seller.run("verify")).code == 0


async def test_with_a_new_ledger_id_earlier_work_is_unknown(seller):
    await seller.completed("old", ago=100 * DAY)
    await seller.order("voided", ago=100 * DAY)
    await seller.compensate("voided", ago=100 * DAY)
    await seller.order("open")
    former = await seller.ledger_id()
    assert (await seller.run("new-ledger-id")).code == 2
    assert await seller.ledger_id() == former

    ran = await seller.run("new-ledger-id", "--yes", "--json")
    assert ran.json == {"former": former, "ledger": await seller.ledger_id()}
    assert ran.json["ledger"] != former
    assert (await seller.run("verify")).code == 0
    assert (await seller.compensate("open"))["outcome"] == "unknown"
    assert (await seller.run("verify")).code == 0
    assert (await seller.run("purge", "--older-than", "90d", "--json")).json["purged"] == 2


async def test_each_side_points_to_the_other(seller):
    await seller.run("budget", "q4", "1.00 USD")
    assert "holdback list" in (await seller.run("effects")).err
    await seller.order("sold")
    assert "holdback effects" in (await seller.run("list")).out
