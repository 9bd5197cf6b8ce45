"""Runs every cell, prints the tables, and writes trials.jsonl, the tool's log and report.html."""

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
from bench.experiment import over_a2a, over_mcp, over_temporal, summary, trial
from bench.experiment.buyer import Buy
from bench.experiment.hosting import process
from bench.experiment.oauth import Issuer

_BAR_WIDTH = 40


@contextlib.asynccontextmanager
async def world(
    out: Path, lease: int
) -> AsyncIterator[tuple[httpx.AsyncClient, dict[tuple[str, str], Buy]]]:
    """Starts every server. Gives the tool, and a buyer for each adapter and arm."""
    async with contextlib.AsyncExitStack() as stack:
        enter = stack.enter_async_context
        stores = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        python = (sys.executable, "-m")
        issuer_url = await enter(
            process(out / "issuer.log", "node", "scripts/oauth-server/server.js")
        )
        command = (*python, "bench.experiment.tool", out / "tool.jsonl", issuer_url)
        tool_url = json.loads(await enter(process(out / "tool.log", *command)))
        tool = await enter(httpx.AsyncClient(base_url=tool_url, timeout=None))

        async def supplier(name: str, *command: str) -> Any:
            arguments = (stores / f"{name}.db", tool_url, issuer_url, lease)
            return json.loads(await enter(process(out / f"{name}.log", *command, *arguments)))

        commands = {
            "a2a": (*python, "bench.experiment.over_a2a"),
            "mcp": (*python, "bench.experiment.over_mcp"),
            "mcp-core": ("node", "bench/experiment/over_mcp_core.js"),
            "temporal": (*python, "bench.experiment.over_temporal"),
        }
        async with asyncio.TaskGroup() as group:
            starting = [group.create_task(supplier(name, *it)) for name, it in commands.items()]
        a2a, mcp, mcp_core, temporal = (task.result() for task in starting)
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


async def measure(args: argparse.Namespace) -> list[dict[str, Any]]:
    observed: dict[trial.Plan, trial.Observed] = {}
    out = args.out.resolve()
    async with world(out, args.lease) as (tool, buyers):
        plans = trial.plans({adapter for adapter, _ in buyers}, args.trials, args.seed)
        waiting, started = iter(plans), time.monotonic()

        async def lane() -> None:
            for plan in waiting:
                observed[plan] = await trial.run(plan, buyers[plan.adapter, plan.arm], tool)
                show_progress(len(observed), len(plans), started)

        await asyncio.gather(*(lane() for _ in range(args.at_once)))

    # Every process has drained and exited, so the log is final.
    log = defaultdict(list)
    for line in map(json.loads, (out / "tool.jsonl").read_text().splitlines()):
        log[line["event_id"]].append(line)
    return [trial.row(plan, observed[plan], log[plan.event_id]) for plan in plans]


def main() -> int:
    parser = argparse.ArgumentParser("python -m bench.experiment", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("out/experiment"))
    parser.add_argument("--trials", type=int, default=30, help="in each cell (30)")
    parser.add_argument("--seed", type=int, default=1, help="for the order and the delays (1)")
    parser.add_argument("--at-once", type=int, default=20, help="concurrent trials (20)")
    # The tool holds a commit for at most three seconds after the revoke. The rest allows for load.
    parser.add_argument("--lease", type=int, default=10, help="the effect's, in seconds (10)")
    args = parser.parse_args()
    if min(args.trials, args.at_once, args.lease) < 1:
        parser.error("--trials, --at-once and --lease are at least 1")
    args.out.mkdir(parents=True, exist_ok=True)

    print("Starting the servers ...", file=sys.stderr)
    rows = asyncio.run(measure(args))
    trials, page = args.out / "trials.jsonl", args.out / "report.html"
    trials.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    holdback_command = Path(sys.executable).with_name("holdback")
    figures = subprocess.check_output([holdback_command, "report", trials, "-o", page, "--json"])
    print(summary.tables(json.loads(figures), rows), flush=True)
    print(f"Wrote {trials} and {page}.", file=sys.stderr)
    faults = [f"{row['event_id']}: {why}" for row in rows if (why := trial.fault(row))]
    for line in faults:
        print(line, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
