"""The scope decision: six scopes are required, and the token has twenty."""

import collections
import contextlib
import json
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import cedarpy
import tenuo

from bench.measure import ROOT, Contender, Figure, Figures, interleave, remote, timed
from bench.workload import CEDAR_POLICY, HELD, LACKING, REQUIRED, card
from holdback import CapabilityScopeDivergence
from holdback.core import admission

CARD = json.dumps(card())
JOB = {"card": CARD, "policy": CEDAR_POLICY, "required": REQUIRED, "held": HELD, "lacking": LACKING}
OPTIONS = {"skill": "procure"}
NOW = int(time.time() * 1000)

_NODE = [
    "node",
    "--no-warnings",
    # biscuit-wasm needs the first. Without the second, Node 20 aborts in cedar-wasm.
    "--experimental-wasm-modules",
    "--no-turbo-inline-js-wasm-calls",
    "bench/decision.js",
]


def in_node(_: Path) -> Figures:
    samples = collections.defaultdict[str, list[float]](list)
    # biscuit-wasm keeps 7 KB for each decision and slows after 9,000, so no process gets that far.
    for _batch in range(4):
        with contextlib.ExitStack() as stack:
            # A process each, so that none pays for another's garbage or spoils its compiled code.
            contenders = {
                f"{name}_us": stack.enter_context(remote(_NODE, JOB))[name]
                for name in ("check_js", "check_cedar_wasm", "check_biscuit_wasm", "refusal_js")
            }
            for name, figure in interleave(contenders, rounds=5, count=1000).items():
                samples[name] += figure.samples
    times = {name: Figure(taken) for name, taken in samples.items()}
    return times | {
        "check_js_vs_cedar": times["check_cedar_wasm_us"] / times["check_js_us"],
        "check_js_vs_biscuit": times["check_biscuit_wasm_us"] / times["check_js_us"],
    }


def in_python(_: Path) -> Figures:
    deciders = {"check_python_us": _holdback, "check_cedarpy_us": _cedar, "check_tenuo_us": _tenuo}
    for name, decider in deciders.items():
        assert not decider(LACKING)(), f"{name} admits a token that lacks a scope"
    contenders = {name: timed(decider(HELD)) for name, decider in deciders.items()}
    times = interleave(contenders | {"refusal_python_us": timed(_refuses)}, rounds=21, count=500)
    return times | {
        "check_python_vs_cedarpy": times["check_cedarpy_us"] / times["check_python_us"],
        "check_python_vs_tenuo": times["check_tenuo_us"] / times["check_python_us"],
    }


def from_cold(_: Path) -> Figures:
    def in_a_new_process(library: str) -> Contender:
        command = ["node", "bench/cold.js", library, json.dumps(JOB)]
        return lambda count: sum(
            float(subprocess.check_output(command, cwd=ROOT)) for _ in range(count)
        )

    contenders = {
        "cold_start_js_us": in_a_new_process("holdback"),
        "cold_start_cedar_wasm_us": in_a_new_process("cedar"),
    }
    times = interleave(contenders, rounds=15, count=1)
    ratio = times["cold_start_cedar_wasm_us"] / times["cold_start_js_us"]
    return times | {"cold_start_vs_cedar": ratio}


def _holdback(scopes: list[str]) -> Callable[[], bool]:
    prepared, grant = admission.prepare(CARD).prepared, admission.Scopes(" ".join(scopes))
    return lambda: admission.check(prepared, grant, OPTIONS, NOW).verdict == "covered"


def _cedar(scopes: list[str]) -> Callable[[], bool]:
    policies = cedarpy.PolicySet.from_str(CEDAR_POLICY)
    entities = cedarpy.Entities.from_json_str("[]")
    request = {
        "principal": {"type": "Agent", "id": "buyer"},
        "action": {"type": "Action", "id": "procure"},
        "resource": {"type": "Agent", "id": "supplier"},
        "context": json.dumps({"scopes": scopes}),
    }
    return lambda: cedarpy.is_authorized(request, policies, entities).allowed


def _tenuo(scopes: list[str]) -> Callable[[], bool]:
    key = tenuo.SigningKey.generate()
    builder = tenuo.Warrant.mint_builder().capability("procure", scopes=tenuo.Subset(scopes))
    warrant = builder.holder(key.public_key).ttl(3600).mint(key)
    arguments = {"scopes": REQUIRED}
    return lambda: warrant.check_constraints("procure", arguments) is None


def _refuses() -> bool:
    grant = admission.Scopes(" ".join(LACKING))
    try:
        admission.admit(admission.prepare(CARD).prepared, grant, OPTIONS, NOW)
    except CapabilityScopeDivergence as refusal:
        return list(refusal.missing) == REQUIRED[-1:]
    return False
