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
from fleet import PARENT, TEAMS, Fleet, Job, plan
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
    states, holds, reasons = dict(rows), {}, Counter()
    for job in jobs:
        view = gate.release(states[job.key], round(time.time() * 1000))
        evidence.verify_trail(states[job.key], "\n".join(trails[view.id]))
        assert not view.disputed
        assert sorted([view.spent, view.released]) == [0, job.amount]
        closed_at = view.detail["closed_at"]
        holds[view.id] = audit.Hold(job.item, job.budgets, job.amount, view.spent > 0, closed_at)
        reasons[view.reason] += 1
    return holds, reasons


@pytest.mark.timeout(900 + COUNT // 2)
def test_the_fleet(tmp_path):
    jobs, limits = plan(COUNT, KILLS, SEED)
    began = time.monotonic()
    with Fleet() as fleet:
        fleet.start(tmp_path, SEED)
        for name, limit in limits.items():
            terms = {"parent": PARENT} if name in TEAMS else {}
            fleet.call("set_budget", name=name, limit=f"{limit // 100} USD", **terms)
        damaged = fleet.damage(DAMAGED)
        fleet.run(jobs, KILLS)
        fleet.until_open(1, patience=600)
        seconds = time.monotonic() - began

        until("the damage is reported", lambda: damaged in fleet.log_path.read_text())
        fleet.all_ready()
        by_id, reasons = read_holds(fleet, jobs)
        rows = fleet.postgres.query("SELECT name, held, spent FROM holdback_budgets")
        entries = fleet.call("journal")
    holds, budgets = by_id.values(), {name: (held, spent) for name, held, spent in rows}
    log = [entry for entry in fleet.erp.log if entry.item != DAMAGED.item]

    assert list(audit.faults(holds, log)) == []
    assert list(audit.journal_faults(by_id, budgets, entries)) == []
    peaks = audit.peaks(holds, log)
    for name in limits:
        held, spent = budgets[name]
        assert peaks[name] <= limits[name]
        assert held == (DAMAGED.amount if name == DAMAGED.budget else 0)
        assert spent == sum(hold.amount for hold in holds if hold.paid and name in hold.budgets)
    # A run in which these did not happen would have shown nothing.
    assert len(fleet.refused_by[PARENT]) > 1 and reasons["completed"] and reasons["compensated"]
    demand = sum(job.amount for job in jobs if job.budget in TEAMS)
    assert demand > 5 * limits[PARENT]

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
        "parent_budget": {"limit": limits[PARENT], "demand": demand, "peak": peaks[PARENT]},
        "refused_by": fleet.refused_by,
        "journal_entries": len(entries),
    }
    (ROOT / "out/fleet.json").write_text(json.dumps(figures, indent=2) + "\n")
