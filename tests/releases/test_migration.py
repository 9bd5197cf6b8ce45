"""A store of format 1 is migrated whole or not at all, and the old release stops writing to it."""

import asyncio
import contextlib
import io
import shutil
import sqlite3
import subprocess
import sys
import tarfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
from erp import Erp
from harness import LANGUAGES, ROOT, Buyer, Refused, Supplier, until
from reading import YEAR_2100
from stores import command, connected, contents, is_postgres, query, schema

import holdback
from holdback._host import Host

RELEASE = "e2a546c"
BALANCES = "SELECT name, currency, held, spent, written_off FROM holdback_budgets ORDER BY name"
JOURNAL = """SELECT substr(tag, length('budget:') + 1), currency, SUM(held), SUM(spent),
    SUM(written_off) FROM holdback_journal_tags JOIN holdback_journal USING (at, id)
    WHERE tag LIKE 'budget:%' GROUP BY 1, 2 ORDER BY 1"""


@pytest.fixture
def file(tmp_path):
    return shutil.copy(Path(__file__).with_name("format-1") / "store.db", tmp_path)


def open_with(language, store):
    with Buyer(language, store, worker=False) as buyer:
        return buyer.do("settled", key="paid")


@pytest.mark.parametrize("language", LANGUAGES)
def test_nothing_is_lost_and_the_journal_opens_with_the_old_balances(store, language):
    before, balances = contents(store), query(store, BALANCES)
    assert any(held and spent and written_off for _, _, held, spent, written_off in balances)
    assert open_with(language, store) == "completed"

    after = contents(store)
    assert query(store, BALANCES) == query(store, JOURNAL) == balances
    width = len(before["holdback_delegations"][0])
    assert [row[:width] for row in after["holdback_delegations"]] == before["holdback_delegations"]
    assert after["holdback_requests"] == [row[:2] for row in before["holdback_payloads"]]
    assert after["holdback_results"] == [
        (id, it) for id, _, it in before["holdback_payloads"] if it
    ]
    assert after["holdback_ledger_identity"] == before["holdback_home"]
    assert after["holdback_barred_suppliers"] == before["holdback_revoked_suppliers"]
    for table in ("keys", "records", "ledgers", "effects", "ledger_records"):
        assert after[f"holdback_{table}"] == before[f"holdback_{table}"] != []


def test_an_operator_is_told_the_same_before_and_after_the_migration(store):
    async def look(**opening):
        host = Host(store, opening=opening, clock=SimpleNamespace(now=lambda: YEAR_2100))
        queries = [{}, {"all": True, "budget": "q4"}, {"needs_person": True}, {"search": "paid"}]
        commands = [{"list": {"query": it, "newest_first": True}} for it in queries]
        commands += [{"budgets": {}}, {"units": {}}, {"periods": {"name": "q4"}}, {"count": {}}]
        try:
            told = [await host.run({"operator": it}) for it in commands]
            journal = await host.run({"operator": {"journal": {"query": {"budget": "q4"}}}})
        finally:
            await host.close()
        return told, {it["id"]: it | {"at": None} for it in journal["entries"]}

    tables = schema(store)
    told, entries = asyncio.run(look(read_only=True))
    assert schema(store) == tables
    assert [it["summary"] for it in told[3]["delegations"]] == ["40 chairs"]
    assert {it["event"] for it in entries.values()} == {"opening"}
    assert asyncio.run(look()) == (told, entries)


def test_a_migrated_store_has_the_schema_of_a_new_one(store, new_store):
    command(store, "migrate")
    command(new := new_store(), "budget", "q4", "1.00 USD")
    assert schema(store) == schema(new)


def test_processes_that_start_together_migrate_once(store):
    balances = query(store, BALANCES)
    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(open_with, LANGUAGES * 2, [store] * 6)) == {"completed"}
    assert query(store, JOURNAL) == balances


@contextlib.contextmanager
def stalled(store):
    """Makes a migration stop after it has altered tables. Gives a probe of whether one has."""
    with connected(store) as run:
        if is_postgres(store):
            run("BEGIN")
            run("CREATE TABLE holdback_journal (id TEXT)")
            waiting = """SELECT 1 FROM pg_stat_activity
                WHERE wait_event_type = 'Lock' AND query LIKE '%journal%'"""
            yield lambda: query(store, waiting)
            run("ROLLBACK")
            return
        run("PRAGMA journal_mode = WAL")
        run("""CREATE TRIGGER stall AFTER UPDATE ON holdback_delegations BEGIN
            SELECT COUNT(*) FROM (
                WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i FROM n);
            END""")
        yield lambda: is_locked(store) and (time.sleep(1) or is_locked(store))
        run("DROP TRIGGER stall")


def is_locked(file):
    with contextlib.closing(sqlite3.connect(file, timeout=0)) as db:
        try:
            db.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError:
            return True
    return False


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_migration_that_is_killed_half_way_changes_nothing(store, language):
    before = schema(store), contents(store)
    with stalled(store) as is_half_way, ThreadPoolExecutor() as pool:
        with Buyer(language, store, worker=False) as buyer:
            opening = pool.submit(buyer.do, "settled", key="paid")
            until("the migration is half-way", is_half_way)
        assert opening.exception().code == "exited"
    assert (schema(store), contents(store)) == before
    assert open_with(language, store) == "completed"
    assert command(store, "verify")["ok"]


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """The command line of the Python peer, as it was released with format 1."""
    folder = tmp_path_factory.mktemp("release")
    paths = ["sdk/python/src", "tests/interop/peers/peer.py"]
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE, *paths])
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return ["env", f"PYTHONPATH={folder / paths[0]}", sys.executable, folder / paths[1]]


@pytest.fixture
def key(tmp_path):
    holdback.SigningKey.generate().save(path := tmp_path / "supplier.jwk")
    return path


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_buyer_of_the_old_release_fails_on_its_next_write(release, new_store, key, language):
    store = new_store()
    with (
        Erp() as erp,
        Supplier("go", new_store(), key, erp, streaming=False) as acme,
        Buyer(release, store) as old,
    ):
        order = {"url": acme.url, "text": "hang", "hold": "10.00 USD", "budget": "q4"}
        old.do("set_budget", name="q4", limit="100.00 USD")
        id = old.do("delegate", key="req-1", **order)
        until("the order is placed", lambda: erp.open)

        with Buyer(language, store, worker=False) as new:
            assert new.do("delegate", key="req-1", **order) == id
            migrated = contents(store)
            for what, fields in [
                ("delegate", {"key": "req-2", **order}),
                ("delegate", {"key": None, **order, "budget": None}),
                ("revoke", {"key": "req-1"}),
                ("set_budget", {"name": "q4", "limit": "500.00 USD"}),
            ]:
                with pytest.raises(Refused, match=r"column|table|relation"):
                    old.do(what, **fields)
            assert contents(store) == migrated

            new.do("revoke", key="req-1")
            assert new.do("settled", key="req-1") == "compensated"
        assert erp.events("hang") == ["place", "void"]
    assert query(store, BALANCES) == query(store, JOURNAL) == [("q4", "USD", 0, 0, 0)]
    assert command(store, "verify")["ok"]


def test_a_supplier_of_the_old_release_orders_no_more_and_the_new_one_undoes_its_work(
    release, new_store, key
):
    store = new_store()
    with (
        Erp() as erp,
        Supplier(release, store, key, erp, streaming=False) as acme,
        Buyer("go", new_store()) as buyer,
    ):
        buyer.do("delegate", key="req-1", url=acme.url, text="hang", hold="10.00 USD")
        until(
            "the order is reported",
            lambda: query(store, "SELECT 1 FROM holdback_effects WHERE result IS NOT NULL"),
        )
        command(store, "migrate")
        migrated = contents(store)
        buyer.do("delegate", key="req-2", url=acme.url, text="chairs", hold="10.00 USD")
        assert (contents(store), list(erp.open.values())) == (migrated, ["hang"])

        acme.kill()
        acme.language = "python"
        acme.start()
        buyer.do("revoke", key="req-1")
        assert buyer.do("settled", key="req-1") == "compensated"
        assert erp.events("hang") == ["place", "void"]
    assert command(store, "verify")["ok"]
