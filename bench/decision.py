"""The scope decision in Node: six scopes are required, and the token has twenty."""

import json
import subprocess
from pathlib import Path

from bench.measure import ROOT, Contender, Figures, interleave, remote
from bench.workload import CEDAR_POLICY, HELD, LACKING, card

_JOB = {"card": json.dumps(card()), "policy": CEDAR_POLICY, "held": HELD, "lacking": LACKING}
# Without the flag, Node 20 aborts in cedar-wasm.
_NODE = ["node", "--no-turbo-inline-js-wasm-calls", "bench/decision.js"]


def in_node(_: Path) -> Figures:
    # A process each, so that neither pays for the other's garbage or spoils its compiled code.
    with remote(_NODE, _JOB) as ours, remote(_NODE, _JOB) as theirs:
        contenders = {"check_js_us": ours["holdback"], "check_cedar_us": theirs["cedar"]}
        times = interleave(contenders, rounds=15, count=2000)
    return times | {"check_js_vs_cedar": times["check_cedar_us"] / times["check_js_us"]}


def from_cold(_: Path) -> Figures:
    contenders = {
        "cold_start_js_us": _started("holdback"),
        "cold_start_cedar_us": _started("cedar"),
    }
    times = interleave(contenders, rounds=15, count=1)
    return times | {"cold_start_vs_cedar": times["cold_start_cedar_us"] / times["cold_start_js_us"]}


def _started(library: str) -> Contender:
    command = ["node", "bench/cold.js", library, json.dumps(_JOB)]
    return lambda count: sum(
        float(subprocess.check_output(command, cwd=ROOT)) for _ in range(count)
    )
