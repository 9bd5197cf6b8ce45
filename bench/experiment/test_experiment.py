"""One trial in every cell, against the real servers; and how a trial is planned and judged."""

import json
import subprocess
import sys
from collections import Counter

import pytest

from bench.experiment import trial
from bench.experiment.buyer import Ending
from bench.experiment.hosting import ROOT
from bench.experiment.tool import BEFORE_COMMIT, BEFORE_RETRY, LOSSES, LOST_AT_BUYER, REVOKES

STOCK = ("a2a", "mcp", "mcp-2025-11-25")
ADAPTERS = (
    *STOCK,
    "oauth",
    "temporal-cancel-heartbeat",
    "temporal-cancel-no-heartbeat",
    "temporal-terminate",
)
BUYERS = [(a, arm) for a in ADAPTERS for arm in trial.ARMS if arm != "gateway" or a in STOCK]
TIMELINE = {
    *("event_id", "idempotency_key", "action_surface", "policy_version", "result"),
    *("revoke_requested_at", "deny_effective_at", "request_sent_at", "cancel_ack_at"),
    *("status_observed_at", "inflight_completed_at", "external_commit_at", "compensation_at"),
    "post_state_verified_at",
}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    path = tmp_path_factory.mktemp("experiment")
    # A longer lease than the full run's, so that a loaded machine does not outlast it.
    options = ["--trials", "1", "--at-once", "42", "--lease", "20", "--out", path]
    subprocess.run([sys.executable, "-m", "bench.experiment", *options], cwd=ROOT, check=True)
    return path


def cells(path, timings):
    rows = map(json.loads, path.read_text().splitlines())
    return {(it["adapter"], it["arm"], it["timing"]): it for it in rows if it["timing"] in timings}


def test_a_revoke_leaks_only_in_the_plain_arm(out):
    revoked = cells(out / "trials.jsonl", REVOKES)

    assert revoked.keys() == {(*buyer, timing) for buyer in BUYERS for timing in REVOKES}
    for (_, arm, timing), row in revoked.items():
        assert row.keys() >= TIMELINE
        if timing == BEFORE_COMMIT:
            assert row["external_commit_at"] >= row["revoke_requested_at"], row
        if timing == BEFORE_RETRY:
            assert row["external_commit_at"] <= row["revoke_requested_at"], row
        if arm != "plain":
            assert (row["released"], row["resolved"], row["open_effects"]) == (True, True, 0), row
            basis = "assumed" if arm == "gateway" else "signed"
            assert (row["basis"], row["needs"]) == (basis, []), row

    # No race decides these, so they show that the harness can see a leak.
    for adapter, timing in (("a2a", BEFORE_COMMIT), ("temporal-terminate", BEFORE_RETRY)):
        row = revoked[adapter, "plain", timing]
        assert (row["released"], row["open_effects"]) == (True, 1), row


def test_a_lost_answer_orders_twice_only_in_the_plain_arm(out):
    lost = cells(out / "trials.jsonl", LOSSES)

    assert lost.keys() == {
        *((adapter, arm, timing) for adapter in STOCK for arm in trial.ARMS for timing in LOSSES),
        *(("temporal-cancel-heartbeat", arm, LOST_AT_BUYER) for arm in ("plain", "holdback")),
    }
    for (adapter, arm, _), row in lost.items():
        assert row["open_effects"] == (2 if arm == "plain" and adapter in STOCK else 1), row
        if arm == "holdback":
            assert row["result"] == "completed", row
        if arm != "plain":
            assert (row["cost"], row["basis"], row["needs"]) == (125000, "observed", []), row


def test_the_gateway_undoes_an_order_that_outlasts_its_lease(out):
    late = cells(out / "short-lease.jsonl", REVOKES)

    assert late.keys() == {(a, arm, BEFORE_COMMIT) for a in STOCK for arm in trial.ARMS[1:]}
    for (_, arm, _), row in late.items():
        assert row["external_commit_at"] > row["revoke_requested_at"] + 20_000, row
        assert row["released"], row
        if arm == "gateway":
            assert (row["open_effects"], row["cost"]) == (0, 0), row
            # On a loaded machine, the release may come after the order all the same.
            assert row["needs"] == (["disputed"] if row["released_early"] else []), row


def test_the_page_has_every_arm(out):
    page = (out / "report.html").read_text()
    for words in ("T_reconcile", "Ordered twice", *(f"{arm}: released" for arm in trial.ARMS)):
        assert words in page


def test_the_seed_decides_the_plan_and_every_arm_gets_the_same_delays():
    plans = trial.plans(BUYERS, 30, seed=1, lease=10)
    assert plans == trial.plans(BUYERS[::-1], 30, 1, 10) != trial.plans(BUYERS, 30, 2, 10)
    assert len({plan.event_id for plan in plans}) == (17 * 3 + 9 * 2 + 2 + 6) * 30
    timely = [it for it in plans if it.adapter in STOCK and not it.outlasts_lease]
    plain, gateway, gated = (
        Counter((it.adapter, it.timing, it.delay_ms) for it in timely if it.arm == arm)
        for arm in trial.ARMS
    )
    assert plain == gateway == gated


@pytest.mark.parametrize(
    ("happened", "released_at", "cost", "open_effects", "why"),
    [
        ("committed voided read_back", 400, 0, 0, None),
        ("compensate read_back committed", 400, 0, 1, "released with an open effect"),
        ("committed voided read_back", 150, 0, 0, "released before the effect was undone"),
        ("committed read_back voided", 400, 0, 0, "an undo was not read back"),
        ("committed", None, 0, 1, "it was left unresolved"),
        ("committed voided read_back", 400, 125000, 0, "the books do not show what stands"),
        ("committed", None, 125000, 1, "in spite of the revoke"),
        ("committed answer_lost", None, 125000, 1, None),
        ("committed answer_lost committed", None, 125000, 2, "it was ordered twice"),
    ],
)
def test_the_tools_log_judges_a_trial(happened, released_at, cost, open_effects, why):
    log = [
        {"at": 100 * number, "what": what, "key": "k", "open": 0}
        for number, what in enumerate(happened.split(), 1)
    ]
    timing = LOST_AT_BUYER if "answer_lost" in happened else BEFORE_COMMIT
    ending = Ending(released_at, bool(released_at or cost), {"result": "canceled", "cost": cost})
    row = trial.row(
        trial.Plan("e", "a2a", timing, "gateway", 0), trial.Observed(0, 50, ending), log
    )

    assert row["open_effects"] == open_effects
    assert why in trial.fault(row) if why else trial.fault(row) is None
    assert trial.fault(row | {"arm": "plain"}) is None
    assert "could not be run" in trial.fault(row | {"arm": "plain", "error": "TimeoutError()"})
