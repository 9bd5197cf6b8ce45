import json
from html.parser import HTMLParser

import pytest
from cli_support import ACME, HOUR, Buyer, run

from holdback._cli.report import exposure

EVIL = '"><script>alert(1)</script><img src=x onerror=alert(1)>'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.rows, self.text = [], set(), [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")

    def handle_endtag(self, tag):
        if tag == "table":
            self.rows.append([])

    def handle_data(self, data):
        self.text += data
        if self.rows and self.rows[-1]:
            self.rows[-1][-1] += data

    def is_self_contained(self):
        loaders = {"script", "img", "link", "iframe", "src", "href", "onerror"}
        return not loaders & {*self.tags, *self.attributes} and "url(" not in self.text


def trial(arm, timing, stopped_after, *, released=True, stands=False, adapter="a2a"):
    ended = None if stopped_after is None else 1000 + stopped_after
    effect = {"stands": stands, "committed_at": 900, "verified_at": None if stands else 1400}
    return {
        **{"adapter": adapter, "arm": arm, "timing": timing, "released": released},
        **{"open_effects": int(stands), "revoke_requested_at": 1000, "in_flight": True},
        **{"inflight_completed_at": ended, "effects": [effect]},
    }


@pytest.fixture
def report(tmp_path):
    def report(lines, *flags, encoding="utf-8", end="\n"):
        text = "".join((it if isinstance(it, str) else json.dumps(it)) + end for it in lines)
        (tmp_path / "trials.jsonl").write_bytes(text.encode(encoding))
        return run("report", tmp_path / "trials.jsonl", "-o", tmp_path / "page.html", *flags)

    return report


def test_trials_are_grouped_and_keep_their_unresolved_cases(report, tmp_path):
    trials = [trial("holdback", "after_commit", 10 * n) for n in range(1, 9)]
    trials += [trial("holdback", "after_send", -5), trial("plain", "after_send", 7)]
    trials += [trial("holdback", "after_send", None, released=False, stands=True)]
    trials += [trial("plain", "after_commit", None, stands=True)] * 3
    ran = report(trials, "--json")
    counted = ("arm", "trials", "released_with_open_effects", "still_held")
    assert [[arm[name] for name in counted] for arm in ran.json["by_arm"]] == [
        ["plain", 4, 3, 0],
        ["holdback", 10, 0, 1],
    ]

    page = Page(tmp_path / "page.html")
    assert page.is_self_contained()
    assert ["a2a", "0 of 1", "3 of 3", "0 of 21 still held", "0 of 8"] in page.rows
    dash = "\N{EN DASH}"
    assert ["", "holdback", "", "40 ms", dash, dash, "101 negative", "1"] in page.rows
    assert ["a2a", "plain", "", dash, dash, dash, "4", "3"] in page.rows
    # T_inflight and T_reconcile have ten samples each, drawn once by arm and once by timing.
    assert page.tags.count("circle") == 40


def test_duplicates_and_closes_are_counted_for_each_arm(report, tmp_path):
    paid = {"revoke_requested_at": None, "paid": True}
    once = trial("gateway", "answer_lost", None, released=False, stands=True) | paid
    twice = once | {"arm": "plain", "effects": [{"stands": True}, {"duplicate": True}]}
    late = {"basis": "assumed", "released_early": True, "needs": ["disputed"]}
    report([twice, once | {"basis": "observed"}, trial("gateway", "after_send", 7) | late])

    page = Page(tmp_path / "page.html")
    assert ["a2a", "1 of 1", "0 of 1"] in page.rows
    assert ["gateway", "2", "1", "1", "1 assumed, 1 observed"] in page.rows
    assert ["plain", "1", "0", "0", "\N{EN DASH}"] in page.rows


def test_a_trials_labels_stay_text(report, tmp_path):
    row = trial(EVIL, EVIL, 5, adapter=EVIL) | {"basis": EVIL}
    assert report([row | {"surfaces": [{"name": EVIL, "deny_effective_at": 1200}]}]).code == 0
    page = Page(tmp_path / "page.html")
    assert page.is_self_contained()
    assert EVIL in page.text


def test_trials_as_windows_saves_them(report):
    trials = [trial("plain", "after_send", 7), "", trial("holdback", "after_send", 9)]
    clean = report(trials, "--json")
    assert clean.json["trials"] == 2
    for encoding in ("utf-8-sig", "utf-16"):
        assert report(trials, "--json", encoding=encoding, end="\r\n") == clean


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ('{"adapter": "a2', "line 2 is not JSON"),
        ({"adapter": "a2a"}, 'line 2 is no trial: it has no string "arm"'),
        (trial("plain", "t", 1) | {"released": "false"}, 'line 2: "released"'),
        (trial("plain", "t", 1) | {"open_effects": None}, 'line 2: "open_effects"'),
        (trial("plain", "t", 1) | {"revoke_requested_at": 1.5}, "row 2: revoke_requested_at"),
    ],
)
def test_a_bad_trial_is_named_and_no_page_is_written(report, tmp_path, bad, cause):
    ran = report([trial("holdback", "t", 1), bad])
    assert ran.code == 2
    assert cause in ran.err
    assert not (tmp_path / "page.html").exists()


def test_the_page_never_replaces_its_source(report, tmp_path):
    assert report([trial("plain", "t", 1)], "-o", tmp_path / "trials.jsonl").code == 2
    assert json.loads((tmp_path / "trials.jsonl").read_text())["arm"] == "plain"


async def test_a_stores_exposure_by_supplier_and_age(store_location, tmp_path, monkeypatch):
    buyer, path = Buyer(store_location, tmp_path), tmp_path / "page.html"
    await buyer.run("budget", EVIL, "0.00 USD")
    assert (await buyer.run("report", "-o", path)).code == 0
    assert "Nothing is held." in Page(path).text

    await buyer.open("new", hold="10.00 USD")
    await buyer.open("old", ago=200 * HOUR)
    await buyer.cancel("old", ago=200 * HOUR)
    await buyer.open("yen", hold="500 JPY", supplier=EVIL, ago=2 * HOUR)
    await buyer.open("undone")
    await buyer.undo("undone", effect={"committed_at": 1000, "verified_at": 1250})
    await buyer.open("broken")
    await buyer.execute("UPDATE holdback_delegations SET state = 'x' WHERE id = 'broken'")

    ran = await buyer.run("report", "-o", path, "--json")
    assert (ran.code, ran.json["damaged"]) == (1, ["broken"])
    assert ran.json["obligations"] == {"open": 2, "compensation_unconfirmed": 1, "closed": 1}
    reconcile = ran.json["metrics"]["t_reconcile"]
    assert (reconcile["samples"], reconcile["of"], reconcile["unresolved"]) == ([250], 2, 1)
    page, dash = Page(path), "\N{EN DASH}"
    assert page.is_self_contained()
    assert [ACME, "", "1,260.00 USD2 holds", "10.00 USD", dash, dash, "1,250.00 USD"] in page.rows
    assert [EVIL, "", "500 JPY1 hold", dash, "500 JPY", dash, dash] in page.rows
    assert "(broken)" in page.text
    assert "two clocks" in page.text

    monkeypatch.setattr(exposure, "_ROW_BYTES", 700)
    ran = await buyer.run("report", "-o", path, "--json")
    assert ran.json["metrics"]["t_reconcile"]["samples"] == [250]
    assert "only the newest 1 revocations" in Page(path).text
