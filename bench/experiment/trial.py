"""One trial: its plan, how it is steered, and its row."""

import asyncio
import itertools
import random
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import httpx

import holdback
from bench.experiment import books
from bench.experiment.buyer import PATIENCE_SECONDS, PRICE, Buy, Ending
from bench.experiment.hosting import now
from bench.experiment.tool import BEFORE_COMMIT, LOSSES, LOST_AT_BUYER, LOST_AT_SUPPLIER, REVOKES

ARMS = ("plain", "gateway", "holdback")
# Long enough for any cancel to arrive, and on both sides of the end of the tool's cache window.
_DELAY_MS = (1000, 3000)
# The other adapters differ from these only in how they stop work. The lossy link speaks no gRPC.
_OVER_HTTP = ("a2a", "mcp", "mcp-2025-11-25")
_LOSES_ANSWERS = {
    LOST_AT_SUPPLIER: _OVER_HTTP,
    LOST_AT_BUYER: (*_OVER_HTTP, "temporal-cancel-heartbeat"),
}


class World(NamedTuple):
    tool: httpx.AsyncClient
    buyers: Mapping[tuple[str, str], Buy]
    """By adapter and arm."""
    books: Mapping[str, holdback.Gate]
    """By arm. The `plain` one keeps none."""


class Plan(NamedTuple):
    event_id: str
    adapter: str
    timing: str
    arm: str
    delay_ms: int
    """For how long after the revoke the work stays at its point, or until the second call."""
    outlasts_lease: bool = False


class Observed(NamedTuple):
    request_sent_at: int
    revoke_requested_at: int | None
    ending: Ending


def plans(buyers: Collection[tuple[str, str]], per_cell: int, seed: int, lease: int) -> list[Plan]:
    """In a shuffled order, but for the longest, which go first. Every arm gets the same delays."""
    chance, found = random.Random(seed), []
    adapters = sorted({adapter for adapter, _ in buyers})
    for adapter, timing, number in itertools.product(adapters, REVOKES + LOSSES, range(per_cell)):
        if adapter not in _LOSES_ANSWERS.get(timing, adapters):
            continue
        delay_ms = chance.randint(*_DELAY_MS)
        for arm in (it for it in ARMS if (adapter, it) in buyers):
            id = f"{adapter}.{timing}.{arm}.{number}"
            found.append(Plan(id, adapter, timing, arm, delay_ms))
            if timing == BEFORE_COMMIT and adapter in _OVER_HTTP and arm != "plain":
                found.append(
                    Plan(f"{id}.late", adapter, timing, arm, lease * 1000 + delay_ms, True)
                )
    chance.shuffle(found)
    return sorted(found, key=lambda it: not it.outlasts_lease)


async def prove_searches(world: World) -> None:
    """A recipe's `find` is believed only once an order has completed, so each is given one."""

    async def order(adapter: str) -> None:
        event = f"{adapter}.first"
        await (await world.buyers[adapter, "gateway"](event)).ending()
        async with asyncio.timeout(PATIENCE_SECONDS):
            await books.closed(world.books["gateway"], event)

    await asyncio.gather(*(order(adapter) for adapter, arm in world.buyers if arm == "gateway"))


async def run(plan: Plan, world: World) -> Observed:
    """A trial that goes wrong is kept, as unresolved."""
    buy = world.buyers[plan.adapter, plan.arm]

    async def steer(name: str, **params: str | int) -> httpx.Response:
        answer = await world.tool.post(f"/{name}/{plan.event_id}", params=params)
        return answer.raise_for_status()

    async def standing() -> int:
        return int((await steer("drained")).json()["open"])

    async def call_until_answered() -> Ending:
        """Twice at most. What a client raises is all that its agent would be told."""
        told = []
        if plan.timing == LOST_AT_BUYER:
            await buy(plan.event_id)
            await steer("lose_answer")
            told.append("nothing")
        while len(told) < 2:
            await asyncio.sleep(len(told) * plan.delay_ms / 1000)
            try:
                order = await buy(plan.event_id)
            except Exception as error:
                told.append(repr(error))
            else:
                ending = await order.ending()
                return ending._replace(seen=ending.seen | {"told": told})
        return Ending(None, True, {"result": "error", "told": told})

    await steer("plan", timing=plan.timing)
    sent_at, revoked_at, ending = now(), None, Ending(None, False, {})
    try:
        async with asyncio.timeout(3 * PATIENCE_SECONDS):
            if plan.timing in LOSSES:
                await steer("proceed", at=sent_at)
                ending = await call_until_answered()
            else:
                order = await buy(plan.event_id)
                await steer("reached")
                revoked_at = now()
                await order.revoke()
                await steer("proceed", at=revoked_at + plan.delay_ms)
                ending = await order.ending()
            await steer("drained")
            if gate := world.books.get(plan.arm):
                ending = await books.ending(gate, plan.event_id, ending, standing)
    except Exception as error:
        await steer("proceed", at=now())
        ending = Ending(ending.released_at, False, ending.seen | {"error": repr(error)})
    return Observed(sent_at, revoked_at, ending)


def row(plan: Plan, observed: Observed, log: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The buyer tells what it saw, and what its books say. All else is from the tool's `log`."""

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
        "answer_lost_at": first("answer_lost"),
        "resolved": observed.ending.resolved,
        "paid": observed.ending.resolved and released_at is None,
        "released": released_at is not None,
        "released_at": released_at,
        "released_early": released_at is not None and bool(outlived),
        "open_effects": sum(effect["stands"] for effect in effects),
    }


def fault(row: Mapping[str, Any]) -> str | None:
    """Why this trial fails the run. What `plain` leaves open is a finding, and fails nothing."""
    if "error" in row:
        return f"it could not be run: {row['error']}"
    if row["timing"] in LOSSES and row["answer_lost_at"] is None:
        return "it could not be run: no answer was lost"
    # The gateway promises to look for an order that outlasts its lease. A ledger does not.
    if row["arm"] == "plain" or (row["arm"] == "holdback" and row["outlasts_lease"]):
        return None
    if row["released"] and row["open_effects"]:
        return "the budget was released with an open effect"
    if row["released_early"] and not row["outlasts_lease"]:
        return "the budget was released before the effect was undone"
    if len(row["effects"]) > 1:
        return "it was ordered twice"
    if not row["resolved"]:
        return f"it was left unresolved, as {row['result']}"
    if row["cost"] != row["open_effects"] * PRICE.minor_units:
        return "the books do not show what stands"
    if row["timing"] in REVOKES and not row["released"]:
        return "it was paid for, in spite of the revoke"
    if any(not it["stands"] and it["verified_at"] is None for it in row["effects"]):
        return "an undo was not read back"
    return None
