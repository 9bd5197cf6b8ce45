"""Finding things, taking them away, and how the pages look."""

import csv
import io
import json
import subprocess
import sys
from decimal import Decimal

import httpx
import pytest
from consoles import open_hold, sign_in
from gateways import ROOT, binary
from playwright.sync_api import expect

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>'


def every_page(console):
    ids = [console.hold(it).id for it in ("door signs", "40 office chairs", "green chairs")]
    holds = [f"/hold?id={id}" for id in ids]
    review = f"/review?action=write_off&hold={ids[0]}"
    return [
        "/",
        "/holds",
        *holds,
        review,
        "/budgets",
        "/budget?name=company",
        "/journal",
        "/observed",
    ]


def read_csv(response):
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))


def test_a_search_finds_words_a_key_or_a_reference_and_its_address_can_be_shared(page, console):
    reference = console.hold("green chairs").detail["references"][0]
    for typed, found in [("CHAIRS", 2), ("req-812", 1), (reference, 1), ("100%", 0)]:
        page.goto(f"{console.url}/holds")
        page.get_by_role("searchbox").fill(typed)
        page.get_by_role("button", name="Search").click()
        expect(page.locator("tbody tr")).to_have_count(found)
    expect(page.get_by_text("No hold fits")).to_be_visible()

    page.goto(f"{console.url}/holds?actor=lab-agent&show=unsettled")
    expect(page.locator("tbody tr")).to_contain_text(["A 3D printer"])
    expect(page.get_by_label("Asked by")).to_have_value("lab-agent")


def test_the_journal_pages_through_every_entry_once(page, console):
    page.get_by_role("link", name="Journal").click()
    expect(page.locator("tbody tr")).to_have_count(50)
    page.get_by_role("link", name="Next page").click()
    expect(page.locator("tbody tr")).to_have_count(len(console.journal()) - 50)
    expect(page.get_by_role("link", name="Next page")).to_have_count(0)


def test_a_hold_shows_its_request_its_evidence_and_its_timeline(page, console):
    open_hold(page, console, "door signs")
    section = page.locator("section").filter
    expect(section(has_text="What was asked for")).to_contain_text("Engraved door signs")
    expect(section(has_text="A signed receipt")).to_contain_text("outcome: partial")
    expect(section(has_text="Timeline")).to_contain_text("The supplier signed a receipt")
    expect(section(has_text="What happens next")).to_contain_text("A ruling")


def test_observe_mode_says_what_enforcing_would_have_changed(page):
    page.get_by_role("link", name="Observed").click()
    expect(page.get_by_text("would have changed 3 of 4 calls")).to_be_visible()
    expect(page.locator("section").last).to_contain_text("890.00 USD")


def test_text_from_agents_and_suppliers_stays_text(page, console):
    terms = {"actor": MARKUP, "supplier": MARKUP, "labels": {"note": MARKUP}, "id": "../a?b=<c>&d"}
    console.buy(MARKUP, "5000.00 USD", budget="operations", **terms)
    for path in ("/journal", "/holds", "/"):
        page.goto(console.url + path)
        expect(page.get_by_text(MARKUP).first).to_be_visible()
    page.get_by_role("link", name=MARKUP).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    assert page.locator("main img, main script").count() == 0


def test_downloads_add_up_to_the_budget_and_hold_no_formula(console):
    console.buy("=HYPERLINK(1)", "10.00 USD", budget="marketing", actor="@ann")
    client = console.client()
    budget = console.budget("company")

    holds = read_csv(client.get("/holds.csv?budget=marketing"))
    assert (holds[0]["ordered"], holds[0]["actor"]) == ("'=HYPERLINK(1)", "'@ann")
    assert {it["budgets"] for it in holds} == {"company marketing"}

    entries = read_csv(client.get("/journal.csv?budget=company"))
    assert sum(Decimal(it["spent"]) for it in entries) * 100 == budget.spent.minor_units
    lines = client.get("/journal.jsonl?budget=company").text.splitlines()
    assert sum(json.loads(it)["held"] for it in lines) == budget.held.minor_units


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_page_fits_a_phone_and_has_named_controls(console, new_page, scheme):
    page = new_page(viewport={"width": 360, "height": 740}, color_scheme=scheme)
    sign_in(page, console)
    unnamed = """[...document.querySelectorAll('input:not([type=hidden]), select')]
        .filter((it) => !it.labels.length && !it.ariaLabel).length"""
    for path in every_page(console):
        assert page.goto(console.url + path).status == 200, path
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
        assert page.evaluate(unnamed) == 0, path
    red = int(page.evaluate(r"getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]"))
    assert (red > 128) == (scheme == "light")


def test_a_bad_address_gets_a_page_that_names_the_cause(console):
    client = console.client()
    for path, status, words in [
        ("/nowhere", 404, "no page at this address"),
        ("/hold?id=unheard-of", 404, "unheard-of"),
        ("/budget?name=unheard-of", 404, "unheard-of"),
        ("/holds?from=31/12/2026", 400, "not a date such as"),
        ("/holds?after=%5B", 400, "cut short"),
        ("/journal?period=soon", 400, "soon"),
        ("/review?action=deny", 400, "select from 1 to 50"),
    ]:
        response = client.get(path)
        assert (response.status_code, words in response.text) == (status, True), path


def test_the_demo_prints_a_link_and_stops_its_console():
    command = [sys.executable, ROOT / "examples/console/demo.py", binary()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            link = next(line for line in demo.stdout if line.startswith("http://")).strip()
            assert "Your name" in httpx.get(link, trust_env=False).text
        finally:
            demo.terminate()
        # The console holds the other end of this pipe too.
        assert demo.stdout.read() == ""
