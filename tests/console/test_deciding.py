"""What a person decides in Chromium, judged by what the Python SDK then finds in the store."""

import re

from consoles import confirm, decide, open_hold, sign_in
from playwright.sync_api import expect


def test_the_first_page_has_every_kind_of_need_with_the_most_money_first(page):
    rows = page.locator("tbody tr")
    expect(rows.first).to_contain_text("Conference hall")
    needs = set(rows.locator(".bad, .wait").all_inner_texts())
    assert needs == {
        "Waiting for approval",
        "A higher hold waits for approval",
        "Stuck, until someone acts",
        "The supplier is late confirming the undo",
        "Later evidence contradicts the books",
        "Cost more than was held",
        "Ordered, and the agent never collected it",
    }
    amounts = [float(re.sub(r"[^\d.]", "", it)) for it in rows.locator(".amount").all_inner_texts()]
    assert amounts == sorted(amounts, reverse=True)
    late = rows.filter(has_text="standing desks")
    expect(late).to_contain_text(
        "The supplier is late confirming the undo compensation_unconfirmed"
    )

    page.get_by_role("link", name="longest wait first").click()
    expect(rows.first).to_contain_text("Courier")


def test_it_stays_current_without_a_reload_and_says_when_it_cannot(page, console):
    page.get_by_role("link", name="Conference hall").focus()
    page.evaluate("window.neverReloaded = true")
    console.buy("A forklift", "6000.00 USD", budget="operations")
    expect(page.locator("tbody tr").first).to_contain_text("A forklift")
    expect(page.get_by_role("link", name="Conference hall")).to_be_focused()
    assert page.evaluate("window.neverReloaded")

    console.kill()
    expect(page.get_by_role("alert")).to_contain_text("out of date")


def test_an_approval_by_keyboard_alone_is_journalled_under_her_name(page, console):
    def tab_to(text):
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.innerText").startswith(text):
                with page.expect_navigation():
                    return page.keyboard.press("Enter")
        raise AssertionError(f"the keyboard cannot reach {text!r}")

    tab_to("40 office chairs")
    tab_to("Approve")
    expect(page.get_by_label("Why?")).to_be_focused()
    page.keyboard.type("in the plan\n")
    expect(page.get_by_role("status")).to_have_text("Approved.")

    chairs = console.hold("40 office chairs")
    assert chairs.approval == "approved"
    entry = console.journal(delegation=chairs.id)[-1]
    assert (entry.event, entry.by, entry.reason) == ("approval", "Ann", "in the plan")


def test_a_ruling_says_what_it_frees_and_on_whose_word_and_needs_a_reason(page, console):
    open_hold(page, console, "Conference hall")
    expect(page.get_by_text("there is no automatic way to undo it")).to_be_visible()
    page.get_by_label("Amount to pay").fill("1,200.00")
    page.get_by_role("button", name="Rule that it stands…").click()
    expect(page.get_by_text("This frees 3,600.00 USD, on the word of Ann.")).to_be_visible()

    confirm(page, "Rule that it stands", reason=" ")
    expect(page.get_by_role("alert")).to_contain_text("needs a reason")
    assert console.hold("Conference hall").held == 480_000

    page.go_back()
    confirm(page, "Rule that it stands", reason="they keep the deposit")
    expect(page.get_by_text("A person's signed ruling")).to_be_visible()
    hall = console.hold("Conference hall")
    assert (hall.reason, hall.spent, hall.released) == ("ruled_kept", 120_000, 360_000)
    assert console.journal(delegation=hall.id)[-1].by == "Ann"


def test_an_action_is_refused_if_the_hold_has_changed_since_the_page_was_drawn(page, console):
    printer = console.hold("3D printer")
    open_hold(page, console, "3D printer")
    review = page.context.new_page()
    review.goto(page.url)
    review.get_by_role("button", name="Deny…").click()

    async def approve(gate):
        await (await gate.get(printer.id)).approve(by="bob", signer=console.key)

    console.with_gate(approve)
    confirm(review, "Deny")
    expect(review.get_by_role("heading")).to_have_text("This hold has changed")
    page.get_by_role("button", name="Revoke…").click()
    expect(page.get_by_role("heading")).to_have_text("This hold has changed")
    assert console.hold("3D printer").held == 245_000


def test_deny_revoke_retry_return_correct_and_write_off(page, console):
    for words, label in [
        ("3D printer", "Deny"),
        ("Network cabling", "Revoke"),
        ("standing desks", "Try again now"),
        ("Courier", "Mark as seen"),
        ("2 boxes of printer paper", "Return"),
        ("door signs", "Write off"),
    ]:
        open_hold(page, console, words)
        decide(page, label, reason=f"because of {words}")
        expect(page.get_by_role("status")).to_be_visible()
    open_hold(page, console, "Meeting room")
    page.get_by_label("What it really cost").fill("450")
    page.get_by_role("button", name="Correct the cost…").click()
    expect(page.get_by_text("This frees 150.00 USD")).to_be_visible()
    confirm(page, "Correct the cost", reason="because of Meeting room")

    done = {
        it.reason: it.event for it in console.journal() if it.by == "Ann" and it.event != "close"
    }
    assert done == {
        "because of 3D printer": "denial",
        "because of Network cabling": "revoke",
        "because of standing desks": "retry",
        "because of Courier": "acknowledgement",
        "because of 2 boxes of printer paper": "return",
        "because of Meeting room": "correction",
    }
    assert console.hold("door signs").written_off == 115_000
    room = console.hold("Meeting room")
    assert (room.disputed, room.detail["total"]) == (False, 45_000)


def test_a_bulk_ruling_totals_what_it_frees_and_passes_over_what_it_cannot_do(page, console):
    page.goto(f"{console.url}/holds?show=attention&budget=marketing")
    page.get_by_label("Select all").check()
    page.get_by_label("With the selected holds").select_option(label="Rule it undone")
    page.get_by_role("button", name="Review").click()
    expect(page.get_by_text("This frees 4,800.00 USD")).to_be_visible()
    expect(page.get_by_role("listitem")).to_contain_text("Meeting room")

    page.goto(f"{console.url}/holds?show=attention")
    for words in ("40 office chairs", "3D printer"):
        page.get_by_label(re.compile(f"Select .*{words}")).check()
    page.get_by_label("With the selected holds").select_option(label="Deny")
    page.get_by_role("button", name="Review").click()
    expect(page.get_by_text("This frees 5,650.00 USD")).to_be_visible()
    confirm(page, "Deny")
    expect(page.get_by_role("heading")).to_have_text("Deny: 2 of 2 done")
    assert {console.hold(it).reason for it in ("40 office chairs", "3D printer")} == {
        "never_started"
    }


def test_a_budget_is_frozen_and_given_a_new_limit(page, console):
    page.get_by_role("link", name="Budgets").click()
    names = page.locator("tbody a").all_inner_texts()
    assert names == ["agents", "company", "marketing", "operations", "compute"]
    page.get_by_role("link", name="company").click()
    expect(page.get_by_role("img", name="Use over time")).to_be_visible()

    page.get_by_label("Why it is frozen").fill("year end")
    page.get_by_role("button", name="Freeze").click()
    page.get_by_label("Limit").fill("70,000.00 USD")
    page.get_by_label("Why it changes").fill("the board agreed")
    page.get_by_role("button", name="Set the limit").click()
    expect(page.get_by_text("is left of 70,000.00 USD")).to_be_visible()

    company = console.budget("company")
    assert (company.frozen, str(company.limit)) == (True, "70000.00 USD")
    changes = [(it.event, it.by, it.reason) for it in console.journal(budget="company")[-2:]]
    assert changes == [("freeze", "Ann", "year end"), ("budget", "Ann", "the board agreed")]


def test_without_a_key_nothing_that_is_signed_is_offered(start_console, new_page):
    console = start_console("--store", "holds.db")
    sign_in(page := new_page(), console)
    open_hold(page, console, "Conference hall")
    expect(page.get_by_text("started without a key")).to_be_visible()
    expect(page.get_by_role("button", name="Write off…")).to_have_count(0)
