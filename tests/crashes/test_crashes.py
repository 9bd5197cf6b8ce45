"""Every save point meets a kill -9 on either side of its commit, a full disk, and a lock.

The books check each request and each order as it happens, so these tests judge only the end.
"""

import sys

import pytest
from books import EXTENSION, Books
from parties import HOLD
from world import Fault, Story, exit_code, start

from holdback._cli import main

COMPLETED, REVOKED, RETURNED = Story("completed"), Story("revoked"), Story("returned")
STREAMED = Story("completed", updates="stream")
DURABLE = Story("completed", durable=True)
UNDONE = ("compensated", "no_compensation_required")
# Every story starts alike, so one of them is enough to strike at these.
STARTING_UP = ("schema", "insert_budgets", "insert_ledger_identity")
CAUSES = {"full": "the disk may be full", "locked": "locked by another process"}


def verify(folder):
    stores = [str(folder / name) for name in ("holds.db", "effects.db")]
    sys.exit(max(main(["verify", "--store", store]) for store in stores))


def ends_well(world, *, paid):
    reason = world.books.audit()
    assert reason in (("completed",) if paid else UNDONE)
    if reason == "no_compensation_required":
        assert world.books.placed == []
    assert exit_code(start(verify, world.folder)) == 0, "holdback verify found fault with a store"


def points(clean, kind, stores):
    moments = ("before", "after") if kind == "kill" else ("before",)
    return [
        Fault(kind, store, save, moment)
        for store in stores
        for save, what in enumerate(clean.saves[store])
        if what not in STARTING_UP or clean.story in (COMPLETED, DURABLE)
        for moment in moments
    ]


@pytest.mark.parametrize("story", [COMPLETED, STREAMED, REVOKED, RETURNED], ids=str)
def test_a_clean_run_has_the_saves_that_matter(clean_run, story):
    world = clean_run(story)

    ends_well(world, paid=story.plot == "completed")
    events = {
        event for saves in world.saves.values() for what in saves for event in what.split("+")
    }
    assert events >= {"request_sent", "admitted", "effect_begun", "closed"}
    assert ({"fenced", "receipt_issued"} <= events) == (story.plot != "completed")
    assert len(world.books.placed) == 1
    assert world.complaints == []


@pytest.mark.parametrize("story", [COMPLETED, STREAMED, REVOKED, RETURNED], ids=str)
def test_the_buyer_is_killed(clean_run, strike, story):
    def judge(world):
        ends_well(world, paid=story.plot == "completed")

    strike(story, points(clean_run(story), "kill", ["holds"]), judge)


@pytest.mark.parametrize(
    "story", [STREAMED, REVOKED, DURABLE, Story("revoked", durable=True)], ids=str
)
def test_the_supplier_is_killed(clean_run, strike, story):
    def judge(world):
        ends_well(world, paid=story.plot == "completed" and not world.interrupted)
        if story.plot == "completed" and world.interrupted:
            # Nobody restarts the executor. The buyer is told, and holds until its deadline.
            assert world.seen_stranded in (("gone", HOLD), ("working", HOLD))

    strike(story, points(clean_run(story), "kill", ["effects", "tasks"]), judge)


@pytest.mark.parametrize("story", [COMPLETED, REVOKED], ids=str)
@pytest.mark.parametrize("kind", CAUSES)
def test_a_store_cannot_be_written_for_a_while(clean_run, strike, kind, story):
    def judge(world):
        # Work that cannot be admitted, or whose intent cannot be saved, fails with nothing done.
        refused = world.struck_at in ("admitted", "effect_begun")
        ends_well(world, paid=story.plot == "completed" and not refused)
        if refused:
            assert world.books.placed == []
        store = str(world.folder / f"{world.fault.store}.db")
        assert any(store in text and CAUSES[kind] in text for text in world.complaints)

    strike(story, points(clean_run(story), kind, ["holds", "effects"]), judge)


def test_the_books_notice_what_they_are_there_to_notice(clean_run):
    done = clean_run(REVOKED)
    books, [key] = Books(done.folder), done.books.placed
    again = {"metadata": {EXTENSION: {"delegation": books.delegation()["id"], "compensate": True}}}

    with pytest.raises(AssertionError, match="no compensate_requested was saved"):
        books.send({"method": "SendMessage", "params": {"message": again}})
    with pytest.raises(AssertionError, match="no intent saved"):
        books.place("another key")
    with pytest.raises(AssertionError, match="placed with no hold"):
        books.place(key)
    books.open.append(key)
    with pytest.raises(AssertionError, match="the hold ended before the undo"):
        books.void(key)
    with pytest.raises(AssertionError, match="the open orders are"):
        books.audit()
    with pytest.raises(AssertionError, match="no undo was saved"):
        Books(clean_run(COMPLETED).folder).void(key)
