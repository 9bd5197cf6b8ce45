"""A guarded function, against a provider that takes a key twice and refunds whenever it is asked.

Every case ends with the provider's books and the budget agreeing, or escalated with the hold whole.
"""

import contextlib
import sqlite3

import pytest
from harness import Refused, until
from provider import Provider, answer_lost, request_lost

LEASE = 3000
STEPS = ["find", "undo", "verify"]


@pytest.fixture
def psp():
    with Provider() as psp:
        yield psp


@pytest.fixture
def buyer(start_buyer, psp):
    """It has made one payment, outside the budget, on which its `find` can be proven."""
    buyer = start_buyer(recipe={"url": psp.url, "steps": STEPS, "lease": LEASE})
    buyer.do("set_budget", name="q4", limit="100.00 USD")
    buyer.do("perform", key="earlier", request={"chairs": 1}, hold="1.00 USD")
    return buyer


def pay(buyer, key="req-1", **terms):
    terms = {
        "hold": "10.00 USD",
        "budget": "q4",
        "send_within": 4000,
        "confirm_within": 2000,
    } | terms
    buyer.do("perform", key=key, request={"chairs": 40}, **terms)
    return key


@pytest.fixture
def agree(psp, tmp_path):
    def check(held=0):
        with contextlib.closing(sqlite3.connect(tmp_path / "holds.db", timeout=60)) as db:
            [totals] = db.execute("SELECT held, spent FROM holdback_budgets").fetchall()
        standing = sum(not charge["refunded"] for charge in psp.charges[1:])
        assert totals == (held, 0 if held else 1000 * standing)
        assert psp.charges[0]["refunds"] == 0
        assert all(charge["refunds"] <= 1 for charge in psp.charges)

    return check


def test_a_lost_answer_is_found_and_paid_for_once(buyer, psp, agree):
    psp.mishaps["call"] = answer_lost
    assert buyer.until(pay(buyer), reason="completed")["basis"] == "observed"
    pay(buyer)
    assert len(psp.charges) == 2
    agree()


def test_a_refusal_frees_the_hold(buyer, psp, agree):
    psp.mishaps["call"] = lambda perform: (409, None)
    assert buyer.view(pay(buyer))["reason"] == "never_started"
    agree()


def test_an_order_that_lands_after_the_lease_is_charged_and_then_undone(buyer, psp, agree):
    late = []
    psp.mishaps["call"] = lambda perform: late.append(perform) or (504, None)
    key = pay(buyer)
    assert buyer.until(key, reason="no_compensation_required")["basis"] == "assumed"
    late[0]()
    buyer.until(key, disputed=True)
    until("it is undone and credited", lambda: psp.charges[1]["refunded"] and not fails(agree))


def fails(check):
    try:
        check()
    except AssertionError:
        return True
    return False


def test_an_undo_whose_answer_is_lost_is_read_back(buyer, psp, agree):
    psp.mishaps["undo"] = answer_lost
    assert buyer.undo(pay(buyer, settle="manual")) == "compensated"
    agree()


@pytest.mark.parametrize("trouble", ["the undo is lost", "the refund is pending"])
def test_an_undo_that_does_not_show_is_escalated_and_not_repeated(buyer, psp, agree, trouble):
    psp.refunds_are_pending = True
    if trouble == "the undo is lost":
        psp.mishaps["undo"] = request_lost
    buyer.do("revoke", key=(key := pay(buyer, settle="manual")))
    buyer.until(key, escalation="undo_unconfirmed")
    agree(held=1000)
    psp.charges[1]["refunded"] = True
    assert (buyer.do("settled", key=key), psp.runs["undo"]) == ("compensated", 1)
    agree()


@pytest.mark.parametrize("lists", [False, True], ids=["blind", "everyone's"])
def test_a_search_that_cannot_be_believed_frees_nothing(buyer, psp, agree, lists):
    psp.lists = lambda charge, key: lists
    psp.mishaps["call"] = answer_lost
    buyer.do("revoke", key=(key := pay(buyer)))
    buyer.until(key, escalation="find_unproven")
    with pytest.raises(Refused, match="no `find` has been proven"):
        buyer.do("settled", key=key, timeout=LEASE + 500)
    assert psp.runs["undo"] == 0
    agree(held=1000)


def test_a_kill_on_either_side_of_every_step_does_no_harm(buyer, psp, agree):
    """A save comes before each step and after it, so these are the states that a kill can leave."""
    stranded = {}
    for step in ("call", "find", "verify", "undo"):
        for has_effect in (False, True):

            def kill(perform, has_effect=has_effect):
                if has_effect:
                    perform()
                buyer.peer.kill()
                return 504, None

            psp.mishaps = {"call": answer_lost, step: kill}
            key = f"{step} {has_effect}"
            with contextlib.suppress(Refused):
                buyer.do("revoke", key=pay(buyer, key, settle="manual"))
            until("the buyer is killed", lambda: buyer.peer.has_exited)
            buyer.peer.start()
            buyer.do("revoke", key=key)
            if (step, has_effect) == ("undo", False):
                buyer.until(key, escalation="undo_unconfirmed")
                stranded[key] = psp.charges[-1]
            else:
                assert buyer.do("settled", key=key) in ("compensated", "no_compensation_required")
            agree(held=1000 * len(stranded))
            assert [it for it in psp.charges[1:] if not it["refunded"]] == list(stranded.values())
