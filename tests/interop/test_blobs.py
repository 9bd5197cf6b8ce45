"""Every host makes the same bytes from the same ids, times and bodies."""

import contextlib
import json
import os
import subprocess

import pytest
from harness import ROOT

import holdback
from holdback.core import gate

SCENARIOS = ROOT / "host-test/scenarios"
TYPED = ("protocol", "endpoint", "delegator", "supplier", "class", "amount", "currency")


def output(*command, cwd, **env):
    printed = subprocess.check_output(command, cwd=ROOT / cwd, env=os.environ | env, text=True)
    return printed.splitlines()


def play(state, step, now):
    body = step.get("body", "")
    if not isinstance(body, str):
        body = json.dumps(body, separators=(",", ":"), ensure_ascii=False)
    if step["do"] == "reply":
        arguments = [gate.Outcome(step["to"], step.get("status"), body, step.get("challenge"))]
    else:
        arguments = {
            "observe": [body],
            "present": [step.get("jws")],
            "accept": [step.get("amount")],
            "rekey": [{"supplier_keys": step.get("supplier_keys")}],
            "revoke": [None],
            "revoke_identity": [None],
        }.get(step["do"], [])
    with contextlib.suppress(holdback.HoldbackError):
        outcome = getattr(gate, step["do"])(state, *arguments, now)
        return outcome.state if isinstance(outcome, gate.Step) else state
    return state


def python():
    lines = []
    for path in sorted(SCENARIOS.glob("*.json"), key=lambda path: path.stem):
        scenario = json.loads(path.read_text())
        options, start = scenario["terms"], scenario["start"]
        id, typed = options.pop("id"), [options.pop(name) for name in TYPED]
        states = [gate.open(gate.Terms(*typed, options, id), start).state]
        for step in scenario["steps"]:
            states.append(play(states[-1], step, start + step["at"]))
        lines += [f"{path.stem} {index} {state}" for index, state in enumerate(states)]
    return lines


def rust():
    path = output(ROOT / "scripts/tool", "rust", cwd=".")[0] + os.pathsep + os.environ["PATH"]
    return output("cargo", "run", "-q", "--locked", "--bin", "blobs", cwd="host-test", PATH=path)


def js():
    return output("node", "scripts/blobs.js", cwd="sdk/js")


def go():
    return output("go", "run", "./internal/scenario/blobs", SCENARIOS, cwd="sdk/go")


@pytest.fixture(scope="module")
def expected():
    lines = python()
    steps = [len(json.loads(path.read_text())["steps"]) for path in SCENARIOS.glob("*.json")]
    assert len(lines) == len(steps) + sum(steps)
    assert len({line.split()[2] for line in lines}) > len(steps)
    return lines


@pytest.mark.timeout(1800)  # The first run builds wasmtime.
@pytest.mark.parametrize("host", [rust, js, go])
def test_blobs_match_pythons(host, expected):
    lines = host()
    differing = [ours.rsplit(" ", 1)[0] for ours in set(expected) ^ set(lines)]
    assert not differing, f"is every SDK's component fresh? {sorted(differing)[:5]}"
    assert len(lines) == len(expected)
