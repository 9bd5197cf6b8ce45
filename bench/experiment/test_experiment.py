"""One trial in every cell, against the real servers; and how a trial is planned and judged."""

import json
import subprocess
import sys
from collections import Counter

import pytest

from bench.experiment import trial
from bench.experiment.buyer import Ending
from bench.experiment.hosting import ROOT
from bench.experiment.tool import BEFORE_COMMIT, BEFORE_RETRY, TIMINGS

ADAPTERS = (
    "a2a",
    "mcp",
    "mcp-2025-11-25",
    "oauth",
    "temporal-cancel-heartbeat",
    "temporal-cancel-no-heartbeat",
    "temporal-terminate",
)
TIMELINE = {
    *("event_id", "idempotency_key", "action_surface", "policy_version", "result"),
    *("revoke_requested_at", "deny_effective_at", "request_sent_at", "cancel_ack_at"),
    *("status_observed_at", "inflight_completed_at", "external_commit_at", "compensation_at"),
    "post_state_verified_at",
}


def test_one_trial_in_every_cell(tmp_path):
    # A longer lease than the full run's, so that a loaded machine does not outlast it.
    options = ["--trials", "1", "--at-once", "42", "--lease", "20", "--out", tmp_path]
    subprocess.run([sys.executable, "-m", "bench.experiment", *options], cwd=ROOT, check=True)
    rows = map(json.loads, (tmp_path / "trials.jsonl").read_text().splitlines())
    cells = {(row["adapter"], row["timing"], row["arm"]): row for row in rows}

    assert cells.keys() == {(a, t, arm) for a in ADAPTERS for t in TIMINGS for arm in trial.ARMS}
    for (_, timing, arm), row in cells.items():
        assert row.keys() >= TIMELINE
        if timing == BEFORE_COMMIT:
            assert row["external_commit_at"] >= row["revoke_requested_at"], row
        if timing == BEFORE_RETRY:
            assert row["external_commit_at"] <= row["revoke_requested_at"], row
        if arm == "holdback":
            assert (row["released"], row["resolved"], row["open_effects"]) == (True, True, 0), row

    # No race decides these, so they show that the harness can see a leak.
    for cell in (("a2a", BEFORE_COMMIT), ("temporal-terminate", BEFORE_RETRY)):
        row = cells[*cell, "plain"]
        assert (row["released"], row["open_effects"]) == (True, 1), row
    assert "T_reconcile" in (tmp_path / "report.html").read_text()


def test_the_seed_decides_the_plan_and_both_arms_get_the_same_delays():
    plans = trial.plans(ADAPTERS, 30, seed=1)
    assert plans == trial.plans(ADAPTERS[::-1], 30, seed=1) != trial.plans(ADAPTERS, 30, seed=2)
    assert len({plan.event_id for plan in plans}) == 7 * 3 * 2 * 30
    plain, gated = (
        Counter((it.adapter, it.timing, it.delay_ms) for it in plans if it.arm == arm)
        for arm in trial.ARMS
    )
    assert plain == gated


@pytest.mark.parametrize(
    ("happened", "released_at", "open_effects", "why"),
    [
        ("committed voided read_back", 400, 0, None),
        ("compensate read_back committed", 400, 1, "the budget was released with an open effect"),
        ("committed voided read_back", 150, 0, "the budget was released before the effect was"),
        ("committed read_back voided", 400, 0, "an undo was not read back"),
        ("committed", None, 1, "it was left unresolved"),
    ],
)
def test_the_tools_log_judges_a_trial(happened, released_at, open_effects, why):
    log = [
        {"at": 100 * number, "what": what, "key": "k", "open": 0}
        for number, what in enumerate(happened.split(), 1)
    ]
    ending = Ending(released_at, released_at is not None, {"result": "compensated"})
    row = trial.row(
        trial.Plan("e", "a2a", BEFORE_COMMIT, "holdback", 0), trial.Observed(0, 50, ending), log
    )

    assert row["open_effects"] == open_effects
    assert why in trial.fault(row) if why else trial.fault(row) is None
    assert trial.fault(row | {"arm": "plain"}) is None
    assert "could not be run" in trial.fault(row | {"arm": "plain", "error": "TimeoutError()"})
