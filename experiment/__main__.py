"""Runs every cell, and writes trials.jsonl, the tool's log and report.html."""

import argparse
import asyncio
import contextlib
import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import httpx

import holdback
from experiment import over_a2a, over_mcp, over_temporal, trial
from experiment.buyer import Buy
from experiment.hosting import process
from experiment.oauth import Issuer
from experiment.tool import TIMINGS

_BAR_WIDTH = 40


@contextlib.asynccontextmanager
async def world(out: Path) -> AsyncIterator[tuple[httpx.AsyncClient, dict[tuple[str, str], Buy]]]:
    """Starts every server. Gives the tool, and a buyer for each adapter and arm."""
    async with contextlib.AsyncExitStack() as stack:
        enter = stack.enter_async_context
        stores = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        python = (sys.executable, "-m")
        issuer_url = await enter(
            process(out / "issuer.log", "node", "scripts/oauth-server/server.js")
        )
        command = (*python, "experiment.tool", out / "tool.jsonl", issuer_url)
        tool_url = json.loads(await enter(process(out / "tool.log", *command)))
        tool = await enter(httpx.AsyncClient(base_url=tool_url, timeout=None))

        async def supplier(name: str, *command: str) -> Any:
            arguments = (stores / f"{name}.db", tool_url, issuer_url)
            return json.loads(await enter(process(out / f"{name}.log", *command, *arguments)))

        a2a, mcp, mcp_core, temporal = await asyncio.gather(
            supplier("a2a", *python, "experiment.over_a2a"),
            supplier("mcp", *python, "experiment.over_mcp"),
            supplier("mcp-core", "node", "experiment/over_mcp_core.js"),
            supplier("temporal", *python, "experiment.over_temporal"),
        )
        gate = holdback.Gate(stores / "holds.db", delegator="https://buyer.example")
        await enter(gate.running())
        buyers = await enter(over_a2a.buyers(gate, a2a, Issuer(issuer_url, "buyer", tool), tool))
        buyers |= await enter(over_mcp.buyers(gate, mcp, mcp_core))
        buyers |= await over_temporal.buyers(gate, *temporal)
        yield tool, buyers


def show_progress(done: int, total: int, started: float) -> None:
    """Redrawn on a terminal. Elsewhere, a line for each tenth."""
    redraws = sys.stderr.isatty()
    if redraws or done * 10 // total > (done - 1) * 10 // total:
        bar = "#" * (done * _BAR_WIDTH // total)
        line = f"[{bar:{_BAR_WIDTH}}] {done}/{total} trials, {time.monotonic() - started:.0f} s"
        print(line, end="\r" if redraws and done < total else "\n", file=sys.stderr)


async def measure(out: Path, per_cell: int, seed: int, at_once: int) -> list[dict[str, Any]]:
    observed: dict[trial.Plan, trial.Observed] = {}
    async with world(out) as (tool, buyers):
        plans = trial.plans({adapter for adapter, _ in buyers}, per_cell, seed)
        waiting, started = iter(plans), time.monotonic()

        async def lane() -> None:
            for plan in waiting:
                observed[plan] = await trial.run(plan, buyers[plan.adapter, plan.arm], tool)
                show_progress(len(observed), len(plans), started)

        await asyncio.gather(*(lane() for _ in range(at_once)))

    # Every process has drained and exited, so the log is final.
    log = defaultdict(list)
    for line in map(json.loads, (out / "tool.jsonl").read_text().splitlines()):
        log[line["event_id"]].append(line)
    return [trial.row(plan, observed[plan], log[plan.event_id]) for plan in plans]


def summary(rows: list[dict[str, Any]]) -> str:
    leaks: defaultdict[tuple[str, str, str], list[bool]] = defaultdict(list)
    for row in rows:
        leaked = row["released"] and row["open_effects"] > 0
        leaks[row["adapter"], row["arm"], row["timing"]].append(leaked)
    lines = [f"Released with an open effect ({', '.join(TIMINGS)}):"]
    lines.append(f"{'':30}" + "".join(f"{arm:>24}" for arm in trial.ARMS))
    for adapter in sorted({row["adapter"] for row in rows}):
        cells = (leaks[adapter, arm, timing] for arm in trial.ARMS for timing in TIMINGS)
        lines.append(f"{adapter:30}" + "".join(f"{sum(it)}/{len(it)}".rjust(8) for it in cells))
    return "\n".join(lines)


def main() -> int:
    parser = argparse.ArgumentParser("python -m experiment", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("out/experiment"))
    parser.add_argument("--trials", type=int, default=30, help="in each cell (30)")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--at-once", type=int, default=20, help="concurrent trials (20)")
    args = parser.parse_args()
    if min(args.trials, args.at_once) < 1:
        parser.error("--trials and --at-once are at least 1")
    args.out.mkdir(parents=True, exist_ok=True)

    print("Starting the servers ...", file=sys.stderr)
    rows = asyncio.run(measure(args.out.resolve(), args.trials, args.seed, args.at_once))
    trials = args.out / "trials.jsonl"
    trials.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    print(summary(rows), flush=True)
    faults = [f"{row['event_id']}: {why}" for row in rows if (why := trial.fault(row))]
    for line in faults:
        print(line, file=sys.stderr)
    command = Path(sys.executable).with_name("holdback")
    report = subprocess.run([command, "report", trials, "-o", args.out / "report.html"])
    return 1 if faults else report.returncode


if __name__ == "__main__":
    sys.exit(main())
