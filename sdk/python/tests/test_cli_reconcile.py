"""What reconciliation finds, what it signs, and all that keeps it from freeing money."""

import asyncio
import csv
import io
from datetime import UTC, datetime, timedelta

import pytest
from books import HOLD, PSP, Books
from cli_support import ACME, HOUR, Buyer, Side, run

from holdback._cli import reconcile

DAY = 24 * HOUR
GLOBEX = "https://globex.example"


def day(ago):
    return f"{datetime.now(UTC) - timedelta(days=ago):%Y-%m-%d}"


DATES = ("--from", day(20), "--to", day(3))


class Office(Buyer):
    """Its orders were made ten days ago, and each is for 100.00 USD."""

    async def paid(self, id, ago=10, **terms):
        terms = {"hold": "100.00 USD", "key": f"req-{id}", "budget": "q4"} | terms
        await self.open(id, **{"task": "COMPLETED", "plain": True} | terms, ago=ago * DAY)

    async def stuck(self, id, ago=10, **terms):
        await self.paid(id, ago, task="WORKING", **terms)
        await self.cancel(id, ago * DAY)

    async def reconcile(self, rows, *flags, header="Date,Reference,Amount", apply=False):
        """A row without a date is dated nine days ago."""
        lines = (row if row[0].isdigit() else f"{day(9)},{row}" for row in rows)
        path = self.oversight.with_name("statement.csv")
        path.write_text("\n".join([header, *lines]))
        applying = ("--apply", "--key", self.oversight, "--by", "dana") if apply else ()
        return await self.run("reconcile", path, *applying, *flags)

    async def found(self, rows, *flags, **options):
        ran = await self.reconcile(rows, "--json", *flags, **options)
        assert ran.code != 2, ran.err
        return {it.get("id") or it["names"][0]: it for it in ran.json["findings"]}

    async def totals(self):
        assert (await self.run("verify")).code == 0
        listed = (await self.run("list", "--all", "--json")).json
        return {it["id"]: "held" if it["held"] else it["total"] for it in listed}


async def open_office(location, directory):
    office = Office(location, directory)
    await office.run("budget", "q4", "50000.00 USD")
    await office.paid("same")
    return office


@pytest.fixture
async def office(tmp_path):
    return await open_office(str(tmp_path / "holds.db"), tmp_path)


async def test_each_difference_is_listed_then_signed_once(store_location, tmp_path, monkeypatch):
    monkeypatch.setattr(reconcile, "PAGE_ROWS", 3)
    office = await open_office(store_location, tmp_path)
    for id in ("dearer", "refunded", "unbilled"):
        await office.paid(id)
    await office.paid("cheaper", reference="INV-7")
    for id in ("shipped", "overran", "voided", "lost"):
        await office.stuck(id)
    await office.paid("theirs", supplier=GLOBEX)
    await office.paid("running", task="WORKING", stale_after=100 * DAY)
    rows = [
        *("req-refunded,100.00", "req-same,60.00", "req-dearer,140.00", "#INV-7,80.00"),
        *("req-shipped,100.00", "t-overran,130.00", "voided,100.00", "voided,(100.00)"),
        *("stranger,55.00", "req-same,40.00", "req-refunded,(95.00)"),
    ]
    before = await office.totals()

    found = await office.found(rows, *DATES)
    assert {id: (it["kind"], *(it.get("remedy") or {}).values()) for id, it in found.items()} == {
        "same": ("agrees",),
        "shipped": ("agrees", "keep", 10000),
        "dearer": ("differs", "correct", 14000),
        "cheaper": ("differs", "correct", 8000),
        "refunded": ("differs", "correct", 500),
        "overran": ("differs", "keep", 13000),
        "voided": ("differs", "undone", 0),
        "unbilled": ("missing", "correct", 0),
        "lost": ("missing", "undone", 0),
        "stranger": ("unknown",),
    }
    assert found["refunded"]["lines"] == [2, 12]
    shown = await office.reconcile(rows, *DATES)
    assert shown.code == 1
    assert "dearer req-dearer 4 100.00 USD 140.00 USD correct to 140.00 USD" in " ".join(
        shown.out.split()
    )
    assert shown.out.endswith("Nothing was changed. --apply --key FILE would sign 8 remedies.\n")
    assert await office.totals() == before

    await asyncio.gather(*(office.reconcile(rows, *DATES, apply=True) for _ in range(2)))
    assert await office.totals() == {
        **{"same": 10000, "shipped": 10000, "dearer": 14000, "cheaper": 8000, "refunded": 500},
        **{"overran": 13000, "voided": 0, "unbilled": 0, "lost": 0},
        **{"theirs": 10000, "running": "held"},
    }
    budget = (await office.run("budget", "q4", "--json")).json
    assert (budget["held"], budget["spent"]) == (10000, 65500)
    last = (await office.view("refunded"))["entries"][-1]
    assert (last["by"], last["reason"]) == ("dana", "the statement statement.csv (lines 2, 12)")

    journal = (await office.run("export")).out
    rows.remove("stranger,55.00")
    again = await office.reconcile(rows, *DATES, apply=True)
    assert (again.code, again.out.splitlines()[-1]) == (0, "Signed 0 of 0 remedies.")
    assert (await office.run("export")).out == journal


async def test_rows_are_matched_by_our_key_and_the_suppliers_reference(new_gate, tmp_path):
    books, gate = Books(), new_gate()
    order = books.guard(gate, ref=lambda order: order["id"])
    ids = [(await order({}, **HOLD)).id for _ in range(2)]
    key = books.orders[0]["reference"]
    (tmp_path / "psp.csv").write_text(f"Order,Description,Total\n,Paid for {key}.,100\npo-2,,100\n")
    ran = await Side(tmp_path / "holds.db").run("reconcile", tmp_path / "psp.csv", "--json")
    assert (ran.code, ran.json["supplier"]) == (0, PSP)
    assert [(it["id"], it["kind"]) for it in ran.json["findings"]] == [(id, "agrees") for id in ids]


async def test_a_missing_row_frees_nothing_on_a_guess(office):
    await office.paid("absent")
    same = "req-same,100.00"
    for rows, flags, cause in (
        ([same], (), "--from and --to"),
        (["other,5.00"], (*DATES, "--supplier", ACME), "no charge within those dates matched"),
        ([f"{day(40)},{same}"], DATES, "no charge within those dates matched"),
        (["req-same,-100.00"], DATES, "--negate"),
        ([same, "Total,200.00"], DATES, "the total on line 3 is not the sum"),
        ([same, "req-absnet,100.00"], DATES, "has the same amount"),
        ([same, "req-absent,-100.00,Payment"], DATES, "has our payment of it"),
        ([same], ("--from", day(10), "--to", day(3)), "--margin"),
        ([f"{day(10)},{same}"], ("--from", day(20), "--to", day(10)), "--margin"),
    ):
        header = "Date,Reference,Amount,Details"
        assert (await office.found(rows, *flags, header=header))["absent"]["kind"] == "missing"
        ran = await office.reconcile(rows, *flags, header=header, apply=True)
        assert (ran.code, ran.out.splitlines()[-1]) == (1, "Signed 0 of 0 remedies."), cause
        assert cause in ran.out
    assert await office.totals() == {"same": 10000, "absent": 10000}
    assert (await office.found([same, "Total,100.00"], *DATES))["absent"]["remedy"]["total"] == 0


async def test_nor_does_one_that_the_statement_could_not_have(office):
    await office.paid("referenced", reference="INV-1")
    await office.paid("new", ago=0)
    await office.paid("old", ago=30)
    await office.stuck("signs", plain=False)
    await office.paid("stale", task="WORKING", stale_after=HOUR)
    dates = ("--from", day(20), "--to", day(-30))
    found = await office.found(["req-same,100.00", "INV-1,100.00"], *dates)
    assert "old" not in found
    assert "too recent" in found["new"]["note"]
    assert "no receipt" in found["signs"]["note"]
    assert "still be running" in found["stale"]["note"]
    assert not any(it["remedy"] for it in found.values())
    assert (await office.found(["req-same,100.00"], *dates, "--margin", "0s"))["new"]["remedy"]

    found = await office.found(["INV-1,100.00", "INV-2,90.00"], *DATES)
    assert "lack the kind of name" in found["same"]["note"]


async def test_rows_that_may_not_be_the_whole_story_change_nothing(office):
    await office.paid("twin-1", reference="PO-9")
    await office.paid("twin-2", reference="PO-9")
    await office.paid("numbered", key="1042")
    await office.paid("running", task="WORKING", stale_after=100 * DAY)
    for row, id, kind, cause in (
        ("req-same,-100.00,", "same", "differs", "charge is on another statement"),
        ("req-same,20.00,", "same", "differs", "before the statement begins"),
        ("req-same,€140.00,", "same", "unclear", "is in €, and the order is in USD"),
        ("req-same,140.00 CAD,", "same", "unclear", "is in CAD"),
        ("req-same,140.0001,", "same", "unclear", "no amount of USD"),
        ("req-same,,", "same", "unclear", "has no amount"),
        ("req-same,140.00,Pending", "same", "unclear", 'has the status "Pending"'),
        ("PO-9,140.00,", "twin-2", "unclear", "fits several delegations (twin-1, twin-2)"),
        (f"{day(15)},1042,140.00,", "numbered", "differs", "dated before the order"),
        ("running,140.00,", "running", "differs", "still under way"),
    ):
        found = (await office.found([row], header="Date,Reference,Amount,Status"))[id]
        assert (found["kind"], found["remedy"]) == (kind, None), row
        assert cause in found["note"]
    for amount in ("US$100", "$100.00", "100 usd", "99.999999999999986"):
        assert (await office.found([f"req-same,{amount}"]))["same"]["kind"] == "agrees"
    rows = ["req-same,Invoice,100.00", "req-same,Payment,-100.00"]
    assert (await office.found(rows, header="Date,Ref,Type,Amount"))["same"]["kind"] == "agrees"
    for credit, is_signed in (("BACS 17", False), ("Credit note 4", True)):
        rows = ["req-same,Chairs,100.00,,100.00", f"req-same,{credit},,100.00,0.00"]
        found = await office.found(rows, header="Date,Ref,Details,Debit,Credit,Balance")
        assert bool(found["same"]["remedy"]) == is_signed
    for refunded, kind in (("FALSE", "agrees"), ("0.00", "agrees"), ("yes", "unclear")):
        found = await office.found([f"req-same,100,{refunded}"], header="Date,Ref,Amount,Refunded")
        assert found["same"]["kind"] == kind


async def test_a_row_that_bills_nothing_neither_agrees_nor_frees(office):
    found = (await office.found(["req-same,0.00"], *DATES))["same"]
    assert (found["kind"], found["remedy"]) == ("differs", None)


async def test_the_unspent_part_of_a_hold_is_no_refund(office):
    await office.paid("under", settle="manual")
    assert (await office.run("accept", "under", "--amount", "80.00 USD")).code == 0
    found = (await office.found(["req-under,-20.00"], *DATES))["under"]
    assert (found["kind"], found["remedy"]) == ("differs", None)


async def test_a_credit_to_an_account_that_names_no_refund_frees_nothing(office):
    for header, rows in (
        ("Type,Amount", ["Invoice,100.00", "Cheque,-100.00"]),
        ("Details,Amount", ["Chairs,100.00", "Bank transfer,-100.00"]),
        ("Details,Debit,Credit", ["Chairs,100.00,", "BACS 17,,100.00"]),
    ):
        rows = [f"req-same,{it}" for it in rows]
        found = (await office.found(rows, *DATES, header=f"Date,Ref,{header}"))["same"]
        assert found["remedy"] is None
        assert "may be our payment" in found["note"]


async def test_a_credit_is_not_counted_twice(office):
    header = "Date,Ref,Details,Debit,Credit,Amount"
    rows = ["req-same,Chairs,100.00,,100.00", "req-same,Credit note 4,,30.00,-30.00"]
    assert '--amount-column "Debit"' in (await office.reconcile(rows, *DATES, header=header)).err
    found = await office.found(rows, *DATES, "--amount-column", "Debit", header=header)
    assert found["same"]["remedy"]["total"] == 7000


async def test_the_rest_of_an_order_may_be_in_an_unmatched_row(office):
    found = await office.found(["req-same,60.00", "x,40.00"], *DATES)
    assert found["same"]["remedy"] is None


async def test_an_old_statement_does_not_take_back_a_later_refund(office):
    signed = ("--key", office.oversight, "--reason", "credit note 7")
    assert (await office.run("correct", "same", "30.00 USD", *signed)).code == 0
    found = (await office.found(["req-same,100.00"], *DATES))["same"]
    assert (found["kind"], found["remedy"]) == ("differs", None)
    assert "corrected since" in found["note"]
    assert (await office.found([f"{day(0)},req-same,-70.00"]))["same"]["kind"] == "agrees"

    await office.paid("returning")
    assert (await office.run("take-back", "returning", "--reason", "broken")).code == 0
    found = await office.found(["returning,100.00", "returning,-100.00"], *DATES)
    assert "a return is open" in found["returning"]["note"]


async def test_a_business_key_that_was_tried_twice(office):
    await office.paid("first", key="again", task="WORKING", plain=False)
    await office.undo("first", 10 * DAY)
    await office.paid("second", key="again", supersedes="first")
    rows = ["again,100.00", "again,-100.00", "again,100.00"]
    assert (await office.found(rows))["second"]["kind"] == "agrees"
    found = (await office.found(["again,100.00", "again,100.00"], *DATES))["second"]
    assert (found["remedy"], found["note"]) == (
        None,
        "line 2 fits several attempts (first, second)",
    )
    assert (await office.found(["t-first,100.00"], *DATES))["first"]["remedy"]["total"] == 10000


async def test_rows_of_two_suppliers_need_one_to_be_named(office):
    await office.paid("theirs", supplier=GLOBEX)
    rows = ["req-same,100.00", "req-theirs,1.00"]
    ran = await office.reconcile(rows)
    assert ran.code == 2
    assert "--supplier" in ran.err
    found = await office.found(rows, "--supplier", ACME)
    assert {id: it["kind"] for id, it in found.items()} == {
        "same": "agrees",
        "req-theirs": "unknown",
    }


async def test_a_wrong_key_or_a_damaged_state_stops_nothing_else(office, tmp_path):
    await office.paid("damaged")
    await office.execute("UPDATE holdback_delegations SET state = 'x' WHERE id = 'damaged'")
    run("keygen", tmp_path / "stranger.jwk")
    rows = ["damaged,1.00", "same,140.00"]
    found = await office.found(rows, "--apply", "--key", tmp_path / "stranger.jwk")
    assert [(it["applied"], it["error"]["code"]) for it in found.values()] == [
        *((False, "evidence_refused"), (False, "corrupt_state"))
    ]
    assert (await office.found(rows, apply=True))["same"]["applied"]


async def test_the_statements_text_stays_text(office):
    rows = ['"=cmd|x",-5.00', "\x1b[2J,1.00", "a\u202eb,2.00", "req-same,140.00"]
    sheet = list(csv.DictReader(io.StringIO((await office.reconcile(rows, "--csv")).out)))
    assert [(it["kind"], it["names"], it["billed"], it["new_total"]) for it in sheet[:2]] == [
        *(("differs", "", "140.00", "140.00"), ("unknown", "'=cmd|x", "-5", ""))
    ]
    assert (await office.reconcile(rows)).out.replace("\n", "").isprintable()
