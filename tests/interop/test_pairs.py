"""Each language's buyer with each language's supplier, over real HTTP."""

import contextlib
import sqlite3
import threading
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import LANGUAGES, PATIENCE, Buyer, Supplier, until


@dataclass
class Pair:
    buyer: Buyer
    supplier: Supplier
    store: Path
    key: str

    def delegate(self, word):
        item = f"{word} {self.key}"
        self.do("delegate", url=self.supplier.url, text=item, hold="1250.00 USD")
        return item

    def do(self, command, **fields):
        return self.buyer.do(command, key=self.key, **fields)

    def standing(self):
        query = "SELECT task, held, spent FROM holdback_delegations WHERE business_key = ?"
        with contextlib.closing(sqlite3.connect(self.store, timeout=30)) as db:
            return db.execute(query, [self.key]).fetchone()


@pytest.fixture(scope="module")
def buyers(tmp_path_factory):
    stores = {language: tmp_path_factory.mktemp(language) / "holds.db" for language in LANGUAGES}
    with contextlib.ExitStack() as running:
        yield {
            language: (running.enter_context(Buyer(language, store)), store)
            for language, store in stores.items()
        }


@pytest.fixture(
    scope="module",
    params=[(language, way) for language in LANGUAGES for way in ("streams", "is polled")],
    ids=" ".join,
)
def supplier(request, tmp_path_factory, key, erp):
    language, way = request.param
    store = tmp_path_factory.mktemp(language) / "effects.db"
    with Supplier(language, store, key, erp, streaming=way == "streams") as supplier:
        yield supplier.ready()


@pytest.fixture(params=LANGUAGES, ids="{} buys".format)
def pair(request, buyers, supplier):
    buyer, store = buyers[request.param]
    return Pair(buyer, supplier, store, request.node.name)


def test_the_cancel_race_leaves_no_open_order(pair, erp, monkeypatch):
    arrived, let_go = threading.Event(), threading.Event()
    monkeypatch.setattr(erp, "in_flight", lambda item: (arrived.set(), let_go.wait(PATIENCE)))
    item = pair.delegate("order")
    assert arrived.wait(PATIENCE)
    pair.do("revoke")

    # The task says that it is canceled, and the order has yet to land.
    until("the task is canceled", lambda: pair.standing()[0] == "canceled")
    assert (pair.standing(), erp.events(item)) == (("canceled", 125000, 0), [])

    let_go.set()
    assert pair.do("settled") == "compensated"
    assert pair.standing() == ("canceled", 0, 0)
    assert erp.events(item)[:2] == ["place", "void"]
    assert item not in erp.open.values()


def test_a_question_is_answered_and_the_work_paid_for(pair, erp):
    pair.delegate("ask")
    assert pair.do("result") == []
    assert pair.standing() == ("interrupted", 125000, 0)
    pair.do("answer", text=f"blue {pair.key}")
    assert pair.do("settled") == "completed"
    assert pair.do("result") == ["ordered"]
    assert pair.standing() == ("completed", 0, 125000)
    assert erp.events(f"blue {pair.key}") == ["place"]
