"""Runs every cell, prints the tables, and writes the trials, their pages and the tool's log."""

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
from bench.experiment import gateway, over_a2a, over_mcp, over_temporal, summary, trial
from bench.experiment.books import DELEGATOR
from bench.experiment.hosting import process
from bench.experiment.lossy import lossy
from bench.experiment.oauth import Issuer

_BAR_WIDTH = 40


@contextlib.asynccontextmanager
async def world(out: Path, lease: int) -> AsyncIterator[trial.World]:
    """Starts every server."""
    async with contextlib.AsyncExitStack() as stack:
        enter = stack.enter_async_context
        stores = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        python = (sys.executable, "-m")
        issuer_url = await enter(
            process(out / "issuer.log", "node", "scripts/oauth-server/server.js")
        )
        command = (*python, "bench.experiment.tool", out / "tool.jsonl", issuer_url)
        tool_url = json.loads(await enter(process(out / "tool.log", *command)))
        # Every trial may be waiting at the tool at once.
        limits = httpx.Limits(max_connections=None)
        tool = await enter(httpx.AsyncClient(base_url=tool_url, timeout=None, limits=limits))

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
        # An A2A card names its own address, so that server has put itself behind its link.
        for urls in (mcp, mcp_core):
            urls |= {arm: await enter(lossy(url, tool)) for arm, url in urls.items()}

        stock = {"a2a": a2a, "mcp": mcp, over_mcp.CORE: mcp_core}
        upstreams = {adapter: urls["plain"] for adapter, urls in stock.items()}
        config = gateway.configuration(stores / "gateway.db", tool_url, upstreams, lease)
        gateway_url = await enter(gateway.running(config, stores, out / "gateway.log"))
        for adapter, urls in stock.items():
            urls["gateway"] = f"{gateway_url}/{adapter}"
        # Only read: the gateway does all the work on its store.
        gateways_books = holdback.Gate(stores / "gateway.db", delegator=DELEGATOR)
        stack.push_async_callback(gateways_books.close)

        gate = holdback.Gate(stores / "holds.db", delegator=DELEGATOR)
        await enter(gate.running())
        buyers = await enter(over_a2a.buyers(gate, a2a, Issuer(issuer_url, "buyer", tool), tool))
        buyers |= await enter(over_mcp.buyers(gate, mcp, mcp_core))
        buyers |= await over_temporal.buyers(gate, *temporal)
        yield trial.World(tool, buyers, {"gateway": gateways_books, "holdback": gate})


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
    async with world(out, args.lease) as it:
        await trial.prove_searches(it)
        plans = trial.plans(it.buyers, args.trials, args.seed, args.lease)
        plans = [plan for plan in plans if args.only in plan.event_id]
        waiting, started = iter(plans), time.monotonic()

        async def lane() -> None:
            for plan in waiting:
                observed[plan] = await trial.run(plan, it)
                show_progress(len(observed), len(plans), started)

        await asyncio.gather(*(lane() for _ in range(args.at_once)))

    # Every process has drained and exited, so the log is final.
    log = defaultdict(list)
    for line in map(json.loads, (out / "tool.jsonl").read_text().splitlines()):
        log[line["event_id"]].append(line)
    return [trial.row(plan, observed[plan], log[plan.event_id]) for plan in plans]


def report(rows: list[dict[str, Any]], trials: Path, page: Path) -> Any:
    """Writes both files, and gives the page's figures."""
    trials.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    if not rows:
        page.unlink(missing_ok=True)
        return {"by_timing": [], "by_adapter": []}
    command = Path(sys.executable).with_name("holdback")
    return json.loads(subprocess.check_output([command, "report", trials, "-o", page, "--json"]))


def main() -> int:
    parser = argparse.ArgumentParser("python -m bench.experiment", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("out/experiment"))
    parser.add_argument("--trials", type=int, default=30, help="in each cell (30)")
    parser.add_argument("--only", default="", help="the trials whose id has this text")
    parser.add_argument("--seed", type=int, default=1, help="for the order and the delays (1)")
    parser.add_argument("--at-once", type=int, default=30, help="concurrent trials (30)")
    # The tool holds a commit for at most three seconds after the revoke. The rest allows for load.
    parser.add_argument("--lease", type=int, default=10, help="in seconds, for both arms (10)")
    args = parser.parse_args()
    if min(args.trials, args.at_once, args.lease) < 1:
        parser.error("--trials, --at-once and --lease are at least 1")
    args.out.mkdir(parents=True, exist_ok=True)

    print("Starting the servers ...", file=sys.stderr)
    rows = asyncio.run(measure(args))
    if not rows:
        parser.error(f"no trial's id has {args.only!r}")
    timely = [row for row in rows if not row["outlasts_lease"]]
    late = [row for row in rows if row["outlasts_lease"]]
    figures = report(timely, args.out / "trials.jsonl", args.out / "report.html")
    report(late, args.out / "short-lease.jsonl", args.out / "short-lease.html")
    print(summary.tables(figures, timely, late), flush=True)
    print(f"Wrote the trials and their pages to {args.out}.", file=sys.stderr)
    faults = [f"{row['event_id']}: {why}" for row in rows if (why := trial.fault(row))]
    for line in faults:
        print(line, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
