import json

import pytest
from cli_support import ACME, HOUR, Buyer, Seller, run

from holdback._cli import store
from holdback._host import Command

D, L = "UPDATE holdback_delegations SET", "UPDATE holdback_ledgers SET"
FAULTS = [
    (f"{D} state = SUBSTR(state, 1, 90) WHERE id = 'undone'", "undone", "damaged"),
    (
        f"{D} state = (SELECT state FROM holdback_delegations WHERE id = 'open')",
        "undone",
        "the state of 'open'",
    ),
    (f"{D} obligation = 'closed' WHERE id = 'open'", "open", "column obligation"),
    (f"{D} supplier = 'other' WHERE id = 'open'", "open", "column supplier"),
    (f"{D} due_at = NULL WHERE id = 'open'", "open", "no wake-up"),
    ("DELETE FROM holdback_delegations WHERE id = 'undone'", "undone", "state is missing"),
    ("DELETE FROM holdback_keys", "open", "business key"),
    ("DELETE FROM holdback_records WHERE id = 'undone' AND seq = 2", "undone", "audit record 2"),
    (
        'UPDATE holdback_records SET line = REPLACE(line, \'"jws":"e\', \'"jws":"f\')',
        "undone",
        "audit record",
    ),
    ("UPDATE holdback_budgets SET held = held - 1", "q4", "124999 minor units"),
    ("UPDATE holdback_budgets SET spent = 5 WHERE name = 'q4'", "q4", "total spent"),
    ("UPDATE holdback_budgets SET limit_amount = 7", "q4", "the journal says 500000"),
    ("DELETE FROM holdback_journal_tags WHERE id LIKE 'delegation:open:%'", "q4", "entries to 0"),
    ("DELETE FROM holdback_journal WHERE delegation = 'undone'", "undone", "no entry"),
    (
        "UPDATE holdback_journal SET delegation = NULL WHERE event = 'close'",
        "undone",
        "journal entries add up to 125000",
    ),
    ("DELETE FROM holdback_budgets", "q4", "missing"),
    (f"INSERT INTO holdback_barred_suppliers VALUES ('{ACME}', 1)", "open", "revoke-identity"),
    (f"{L} state = 'x' WHERE id = 'sold'", "sold", "damaged"),
    (f"{L} finished = 1 WHERE id = 'sold'", "sold", "column finished"),
    ("DELETE FROM holdback_ledger_records WHERE id = 'voided' AND seq > 3", "voided", "3 are"),
    ("DELETE FROM holdback_effects WHERE id = 'sold'", "sold", "cannot be undone"),
    ("DELETE FROM holdback_ledgers WHERE id = 'voided'", "voided", "state is missing"),
]


@pytest.fixture
async def buyer(store_location, tmp_path, monkeypatch):
    """One store with both sides in it."""
    monkeypatch.setattr(store, "PAGE_ROWS", 1)
    buyer, seller = Buyer(store_location, tmp_path), Seller(store_location)
    await buyer.run("budget", "q4", "5000.00 USD")
    await buyer.open("open", key="req-1", budget="q4", ago=48 * HOUR)
    await buyer.open("undone", budget="q4")
    await buyer.undo("undone")
    await seller.order("sold")
    await seller.order("voided")
    await seller.compensate("voided")
    return buyer


async def test_a_sound_store_passes_though_time_has_changed_a_view(buyer):
    ran = await buyer.run("verify", "--json")
    assert (ran.code, ran.json["ok"], ran.json["findings"]) == (0, True, [])
    checked = ran.json["checked"]
    assert checked.pop("audit_records") > 15
    assert checked == {"delegations": 2, "ledger_states": 2, "signatures": 2, "budgets": 1}


@pytest.mark.parametrize(("sql", "id", "problem"), FAULTS, ids=range(len(FAULTS)))
async def test_each_fault_is_named(buyer, sql, id, problem):
    await buyer.execute(sql)
    ran = await buyer.run("verify", "--json")
    [finding] = ran.json["findings"]
    assert (ran.code, finding["id"]) == (1, id)
    assert problem in finding["problem"]


async def test_a_key_that_a_chain_has_blocked_is_no_fault_and_names_nothing(buyer):
    await buyer.execute("INSERT INTO holdback_keys VALUES ('seller', 'onward:1', '')")
    assert (await buyer.run("verify")).code == 0
    assert "no delegation 'onward:1'" in (await buyer.run("show", "onward:1")).err


async def test_a_store_that_fails_is_not_taken_for_damage(buyer):
    await buyer.execute("DROP TABLE holdback_records")
    for args in (("verify",), ("retry", "--all")):
        ran = await buyer.run(*args, "--json")
        assert (ran.code, ran.json["error"]) == (2, "store_unavailable")


async def test_a_step_saved_during_the_check_is_no_fault(buyer, monkeypatch):
    fetch, raced = Command._read, []

    async def racing(self, read):
        if "FROM holdback_records" in read["sql"]["sql"] and not raced:
            raced.append(None)
            raced[0] = await buyer.run("revoke", read["sql"]["parameters"][0])
        return await fetch(self, read)

    monkeypatch.setattr(Command, "_read", racing)
    assert (await buyer.run("verify", "--json")).json["findings"] == []
    assert raced[0].code == 0


def test_one_receipt_against_a_jwks(tmp_path):
    buyer = Buyer(tmp_path / "unused.db", tmp_path)
    receipt, keys = tmp_path / "receipt.jws", tmp_path / "acme.jwks"
    keys.write_text(json.dumps({"keys": [buyer.supplier_key.public_jwk]}), "utf-8-sig")
    receipt.write_text(buyer.receipt("d-1") + "\r\n", "utf-16")
    ran = run("verify", receipt, "--keys", keys, "--json")
    assert (ran.code, ran.json["kid"], ran.json["claims"]["sub"]) == (0, "supplier-1", "d-1")
    assert "purchase_order po-d-1: undone" in run("verify", receipt, "--keys", keys).out

    signed, signature = buyer.receipt("d-2").rpartition(".")[0], buyer.receipt("d-1").split(".")[2]
    receipt.write_text(f"{signed}.{signature}")
    assert run("verify", receipt, "--keys", keys).code == 1
    assert run("verify", receipt).code == 2
    assert run("verify", receipt, "--keys", receipt).code == 2
