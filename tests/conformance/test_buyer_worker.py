"""Who moves a delegation along, and in which order."""

import contextlib
import sqlite3
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import Buyer, Refused, until
from script import HANG_UP, task

SHARE = 16


def test_with_no_worker_whoever_waits_moves_the_delegation_along(start_buyer, agent):
    buyer = start_buyer(worker=False, credentials=False)
    agent.answers["GetTask"] = task("completed", text="ordered")
    assert buyer.do("settled", key=buyer.place(agent)) == "completed"


def test_a_wait_that_runs_out_says_what_would_close_the_hold(buyer, agent):
    key = buyer.place(agent)
    with pytest.raises(Refused, match=r"compensation_unconfirmed.*10.00 USD is still held"):
        buyer.do("settled", key=key, timeout=300)


def test_one_pass_of_the_worker_does_what_another_process_left_due(start_buyer, agent):
    first = start_buyer(worker=False)
    key = first.place(agent)
    first.peer.kill()
    stranger = start_buyer(worker=False, credentials=False)
    stranger.do("revoke", key=key)
    assert agent.calls("CancelTask") == []

    cron = start_buyer(worker=False)
    assert cron.do("run_due") is None
    assert cron.view(key)["reason"] == "no_compensation_required"


def test_polls_take_their_share_and_a_cancel_does_not_wait_behind_them(start_buyer, agent):
    buyer = start_buyer()
    agent.on_work = lambda call: {"task": task("working", str(uuid.uuid4()))}
    agent.answers["GetTask"] = lambda call: agent.over.wait() and HANG_UP
    keys = [buyer.place(agent) for _ in range(3 * SHARE)]
    until("the polls fill their share", lambda: len(agent.calls("GetTask")) >= SHARE)
    assert buyer.undo(keys[-1]) == "no_compensation_required"
    # A poll that follows a cancel takes its turn among the cancels.
    canceled = buyer.view(keys[-1])["task_id"]
    assert len([it for it in agent.calls("GetTask") if it.params["id"] != canceled]) == SHARE


def test_a_budget_holds_however_many_race(buyer, agent):
    budget, start = str(uuid.uuid4()), threading.Barrier(20)
    buyer.do("set_budget", name=budget, limit="75.00 USD")
    buyer.do("connect", url=agent.url)
    agent.on_work = lambda call: {"task": task("completed")}

    def order(_):
        start.wait()
        try:
            return buyer.place(agent, budget=budget) and "held"
        except Refused as refusal:
            return refusal.code

    with ThreadPoolExecutor(20) as pool:
        assert sorted(pool.map(order, range(20))) == ["budget_exceeded"] * 13 + ["held"] * 7
    assert len(agent.work()) == 7


@pytest.mark.parametrize(("version", "words"), [("two", "which version"), ("99", "upgrade")])
def test_a_schema_that_is_not_understood_is_refused(
    start_buyer, language, tmp_path, version, words
):
    start_buyer(worker=False).do("set_budget", name="q4", limit="1.00 USD")
    store, log = tmp_path / "holds.db", tmp_path / "log"
    with contextlib.closing(sqlite3.connect(store)) as db, db:
        db.execute("UPDATE holdback_meta SET value = ? WHERE name = 'schema_version'", [version])
    # One SDK opens its store when the gate is made, and the others on first use.
    with (
        log.open("w") as stderr,
        Buyer(language, store, worker=False, log=stderr) as buyer,
        pytest.raises(Refused) as refusal,
    ):
        buyer.do("set_budget", name="q4", limit="2.00 USD")
    assert words in str(refusal.value) + log.read_text()


def test_a_new_store_is_for_its_owner_alone(start_buyer, tmp_path):
    start_buyer().do("set_budget", name="q4", limit="1.00 USD")
    assert {file.stat().st_mode & 0o077 for file in tmp_path.glob("holds.db*")} == {0}
