"""A fleet that is killed at random closes every hold, and none too soon.

FLEET_DELEGATIONS and FLEET_SEED set the size and the plan. The figures go to out/fleet.json.
"""

import json
import os
import resource
import time
from collections import Counter, defaultdict

import audit
import pytest
from fleet import Fleet, Job, plan
from harness import ROOT, until

from holdback.core import evidence, gate

COUNT = int(os.environ.get("FLEET_DELEGATIONS", 300))
SEED = int(os.environ.get("FLEET_SEED", 1))
KILLS = max(8, COUNT // 250)
DAMAGED = Job("req-damaged", "hang", "roomy", 1_00, supplier=2)


def read_holds(fleet, jobs):
    """Reads each closed blob, having checked it against its audit trail."""
    trails = defaultdict(list)
    for id, line in fleet.postgres.query("SELECT id, line FROM holdback_records ORDER BY id, seq"):
        trails[id].append(line)
    closed = "SELECT business_key, state FROM holdback_delegations WHERE reason IS NOT NULL"
    rows = fleet.postgres.query(closed)
    assert sorted(key for key, _ in rows) == sorted(job.key for job in jobs)
    states, holds, reasons = dict(rows), [], Counter()
    for job in jobs:
        view = gate.release(states[job.key], round(time.time() * 1000))
        evidence.verify_trail(states[job.key], "\n".join(trails[view.id]))
        assert not view.disputed
        assert sorted([view.spent, view.released]) == [0, job.amount]
        closed_at = view.detail["closed_at"]
        holds.append(audit.Hold(job.item, job.budget, job.amount, view.spent > 0, closed_at))
        reasons[view.reason] += 1
    return holds, reasons


@pytest.mark.timeout(900 + COUNT // 2)
def test_the_fleet(tmp_path):
    jobs, limits = plan(COUNT, KILLS, SEED)
    began = time.monotonic()
    with Fleet() as fleet:
        fleet.start(tmp_path, SEED)
        for name, limit in limits.items():
            fleet.call("set_budget", name=name, limit=f"{limit // 100} USD")
        damaged = fleet.damage(DAMAGED)
        fleet.run(jobs, KILLS)
        fleet.until_open(1, patience=600)
        seconds = time.monotonic() - began

        until("the damage is reported", lambda: damaged in fleet.log_path.read_text())
        fleet.all_ready()
        holds, reasons = read_holds(fleet, jobs)
        budgets = fleet.postgres.query("SELECT name, held, spent FROM holdback_budgets")
    log = [entry for entry in fleet.erp.log if entry.item != DAMAGED.item]

    assert list(audit.faults(holds, log)) == []
    peaks = audit.peaks(holds, log)
    for name, held, spent in budgets:
        assert peaks[name] <= limits[name]
        assert held == (DAMAGED.amount if name == DAMAGED.budget else 0)
        assert spent == sum(hold.amount for hold in holds if hold.paid and hold.budget == name)
    # A run in which these did not happen would have shown nothing.
    assert fleet.refusals["budget_exceeded"] and reasons["completed"] and reasons["compensated"]

    used = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    figures = {
        "delegations": COUNT,
        "seed": SEED,
        "seconds": round(seconds),
        "cpu_seconds_without_postgres": round(sum(each.ru_utime + each.ru_stime for each in used)),
        "strikes": Counter(fleet.strikes),
        "reasons": reasons,
        "refused_calls": fleet.refusals,
        "orders_placed": sum(entry.event == "place" for entry in log),
        "orders_standing": sum(item != DAMAGED.item for item in fleet.erp.open.values()),
        "tight_budget": {"limit": limits["tight"], "peak": peaks["tight"]},
    }
    (ROOT / "out/fleet.json").write_text(json.dumps(figures, indent=2) + "\n")
