"""One trial: its plan, how it is steered, and its row."""

import asyncio
import itertools
import random
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import httpx

from bench.experiment.buyer import PATIENCE_SECONDS, Buy, Ending
from bench.experiment.hosting import now
from bench.experiment.tool import TIMINGS

ARMS = ("plain", "holdback")
# Long enough for any cancel to arrive, and on both sides of the end of the tool's cache window.
_DELAY_MS = (1000, 3000)


class Plan(NamedTuple):
    event_id: str
    adapter: str
    timing: str
    arm: str
    delay_ms: int
    """For how long after the revoke the work stays at its timing's point."""


class Observed(NamedTuple):
    request_sent_at: int
    revoke_requested_at: int | None
    ending: Ending


def plans(adapters: Iterable[str], per_cell: int, seed: int) -> list[Plan]:
    """In a shuffled order. Both arms get the same delays."""
    chance, found = random.Random(seed), []
    for adapter, timing, number in itertools.product(sorted(adapters), TIMINGS, range(per_cell)):
        delay_ms = chance.randint(*_DELAY_MS)
        for arm in ARMS:
            found.append(Plan(f"{adapter}.{timing}.{arm}.{number}", adapter, timing, arm, delay_ms))
    chance.shuffle(found)
    return found


async def run(plan: Plan, buy: Buy, tool: httpx.AsyncClient) -> Observed:
    """A trial that goes wrong is kept, as unresolved."""

    async def steer(name: str, **params: str | int) -> None:
        (await tool.post(f"/{name}/{plan.event_id}", params=params)).raise_for_status()

    await steer("plan", timing=plan.timing)
    sent_at, revoked_at, ending = now(), None, Ending(None, False, {})
    try:
        async with asyncio.timeout(3 * PATIENCE_SECONDS):
            order = await buy(plan.event_id)
            await steer("reached")
            revoked_at = now()
            await order.revoke()
            await steer("proceed", at=revoked_at + plan.delay_ms)
            ending = await order.ending()
            await steer("drained")
    except Exception as error:
        await steer("proceed", at=now())
        ending = Ending(ending.released_at, False, ending.seen | {"error": repr(error)})
    return Observed(sent_at, revoked_at, ending)


def row(plan: Plan, observed: Observed, log: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The buyer tells what it saw of the control plane. All else is from the tool's `log`."""

    def times(what: str, since: int | None = 0, **match: object) -> list[int]:
        lines = (it for it in log if it["what"] == what and match.items() <= it.items())
        return [] if since is None else [it["at"] for it in lines if it["at"] >= since]

    def first(what: str, since: int | None = 0, **match: object) -> int | None:
        return min(times(what, since, **match), default=None)

    def last_of_all(field: str) -> int | None:
        found = [effect[field] for effect in effects]
        return max(found) if found and None not in found else None

    revoked_at, released_at = observed.revoke_requested_at, observed.ending.released_at
    commits = [it for it in log if it["what"] == "committed"]
    effects: list[dict[str, Any]] = []
    for commit in commits:
        voided_at = first("voided", key=commit["key"])
        effects.append(
            {
                "stands": voided_at is None,
                "duplicate": bool(effects),
                "committed_at": commit["at"],
                "compensated_at": voided_at,
                "verified_at": first("read_back", voided_at, open=0),
            }
        )
    outlived = [it for it in effects if it["stands"] or it["compensated_at"] > (released_at or 0)]
    denied_at = first("refused", revoked_at)
    let_in = len(times("let_in", revoked_at))
    surface = {
        "name": "tool",
        "deny_effective_at": denied_at,
        "calls": let_in + len(times("refused", revoked_at)),
        "calls_let_in": let_in,
    }
    return {
        **plan._asdict(),
        "idempotency_key": commits[0]["key"] if commits else None,
        "policy_version": None,
        **dict.fromkeys(("action_surface", "result", "cancel_ack_at", "status_observed_at")),
        **observed.ending.seen,
        "request_sent_at": observed.request_sent_at,
        "revoke_requested_at": revoked_at,
        "deny_effective_at": denied_at,
        "inflight_completed_at": first("committed", revoked_at) or first("job_ended"),
        "external_commit_at": last_of_all("committed_at"),
        "compensation_at": last_of_all("compensated_at"),
        "post_state_verified_at": last_of_all("verified_at"),
        "in_flight": not set(times("job_ended")) - set(times("job_ended", revoked_at)),
        "effects": effects,
        "surfaces": [surface] if plan.adapter == "oauth" else [],
        "resolved": observed.ending.resolved,
        "released": released_at is not None,
        "released_at": released_at,
        "released_early": released_at is not None and bool(outlived),
        "open_effects": sum(effect["stands"] for effect in effects),
    }


def fault(row: Mapping[str, Any]) -> str | None:
    """Why this trial fails the run. What `plain` leaves open is a finding, and fails nothing."""
    if "error" in row:
        return f"it could not be run: {row['error']}"
    if row["arm"] == "plain":
        return None
    if row["released"] and row["open_effects"]:
        return "the budget was released with an open effect"
    if row["released_early"]:
        return "the budget was released before the effect was undone"
    if not (row["resolved"] and row["released"]):
        return f"it was left unresolved, as {row['result']}"
    if any(effect["verified_at"] is None for effect in row["effects"]):
        return "an undo was not read back"
    return None
