"""Any SDK serves any other's database."""

import contextlib
import sqlite3

import pytest
from harness import LANGUAGES, Buyer, Supplier, until

from holdback.core import evidence

HOLD = "1250.00 USD"


def read(store, query):
    with contextlib.closing(sqlite3.connect(store, timeout=30)) as db:
        return db.execute(query).fetchall()


@pytest.fixture
def supplier(tmp_path, key, erp):
    with Supplier("go", tmp_path / "effects.db", key, erp, streaming=False) as supplier:
        yield supplier.ready()


def test_opened_in_python_revoked_in_javascript_and_closed_in_go(tmp_path, supplier, erp):
    store, item = tmp_path / "holds.db", "hang relay"
    standing = "SELECT obligation, d.held, b.held FROM holdback_delegations d, holdback_budgets b"

    with Buyer("python", store, worker=False) as python:
        python.do("set_budget", name="q4", limit="2000.00 USD")
        python.do("delegate", key="req-812", url=supplier.url, text=item, hold=HOLD, budget="q4")
    until("the order is placed", lambda: erp.events(item))
    assert read(store, standing) == [("open", 125000, 125000)]

    with Buyer("js", store, worker=False) as js:
        js.do("revoke", key="req-812")
    assert read(store, standing) == [("revocation_pending_compensation", 125000, 125000)]
    assert erp.events(item) == ["place"]

    with Buyer("go", store) as go:
        assert go.do("settled", key="req-812") == "compensated"
    assert read(store, standing) == [("closed", 0, 0)]
    assert item not in erp.open.values()

    [(state,)] = read(store, "SELECT state FROM holdback_delegations")
    lines = [line for (line,) in read(store, "SELECT line FROM holdback_records ORDER BY seq")]
    assert evidence.verify_trail(state, "\n".join(lines)) == len(lines)


def test_the_same_call_in_any_language_is_one_delegation(tmp_path, supplier, erp):
    item = 'hang <40 "chaises"> & ü \u2028 \\ \t 😀'
    ids = set()
    for language in LANGUAGES:
        with Buyer(language, tmp_path / "holds.db", worker=False) as buyer:
            ids.add(buyer.do("delegate", key="req-1", url=supplier.url, text=item, hold=HOLD))
    assert len(ids) == 1
    assert until("the order is placed", lambda: erp.events(item)) == ["place"]


@pytest.mark.parametrize(("first", "second"), [("python", "js"), ("js", "go"), ("go", "python")])
def test_a_supplier_undoes_what_another_language_ordered(tmp_path, key, erp, first, second):
    ledger, item = tmp_path / "effects.db", f"hang {first} then {second}"
    with Supplier(first, ledger, key, erp) as supplier, Buyer("go", tmp_path / "holds.db") as buyer:
        buyer.do("delegate", key="req-1", url=supplier.url, text=item, hold=HOLD)
        reported = "SELECT 1 FROM holdback_effects WHERE result IS NOT NULL"
        until("the order is reported", lambda: read(ledger, reported))
        supplier.kill()
        supplier.language = second
        supplier.start()
        buyer.do("revoke", key="req-1")
        assert buyer.do("settled", key="req-1") == "compensated"
    assert erp.events(item)[0] == "place"
    assert item not in erp.open.values()
