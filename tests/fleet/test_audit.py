"""The audit catches what it is there to catch."""

import pytest
from audit import Hold, faults, journal_faults, peaks
from erp import Entry

RELEASED = Hold("chairs", ("q4", "company"), 100, paid=False, closed_at=10)
PAID = RELEASED._replace(paid=True)


def log(*events):
    return [Entry(at, event, key, "chairs") for at, event, key in events]


@pytest.mark.parametrize(
    ("hold", "events", "fault"),
    [
        (RELEASED, [], None),
        (RELEASED, [(1, "place", "a"), (2, "void", "a"), (11, "void", "a")], None),
        (PAID, [(1, "place", "a")], None),
        (RELEASED, [(1, "place", "a")], "open after"),
        (RELEASED, [(1, "place", "a"), (11, "void", "a")], "open after"),
        (RELEASED, [(1, "void", "a"), (2, "place", "a")], "open after"),
        (PAID, [(1, "place", "a"), (2, "void", "a")], "no order stands"),
        (PAID, [(1, "place", "a"), (2, "place", "b")], "2 times"),
        (RELEASED._replace(item="tables"), [(1, "place", "a")], "no hold"),
    ],
)
def test_faults(hold, events, fault):
    found = list(faults([hold], log(*events)))
    assert [fault in each for each in found] == [True] if fault else found == []


def test_a_peak_counts_orders_that_were_open_together():
    events = log((1, "place", "a"), (2, "place", "b"), (3, "void", "a"), (4, "place", "c"))
    assert peaks([RELEASED], events) == {"q4": 200, "company": 200}


def entry(held, spent, budgets=RELEASED.budgets):
    return {"delegation": "d-1", "held": held, "spent": spent, "budgets": budgets}


@pytest.mark.parametrize(
    ("entries", "company", "blamed"),
    [
        ([entry(100, 0), entry(0, 0), entry(-100, 100)], (0, 100), []),
        ([entry(100, 0), entry(-100, 100)], (100, 100), ["company"]),
        ([entry(100, 0)], (0, 100), ["company", "chairs"]),
        ([entry(100, 0), entry(-100, 0)], (0, 0), ["chairs"]),
        ([entry(100, 0), entry(-100, 100)] * 2, (0, 200), ["chairs"]),
        ([entry(100, 0, ["q4"]), entry(-100, 100, ["q4"])], (0, 0), ["chairs"]),
    ],
)
def test_journal_faults(entries, company, blamed):
    found = journal_faults({"d-1": PAID}, {"company": company}, entries)
    assert [fault.split()[0] for fault in found] == blamed
