"""What the buyer's books say of a trial. The gateway's and the SDK's are read in the same way."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

import holdback
from bench.experiment.buyer import PATIENCE_SECONDS, Ending

DELEGATOR = "https://buyer.example"
# The times are the books' own, so reading them seldom loses nothing.
_READ_EVERY_SECONDS = 1


async def _holds(gate: holdback.Gate, event: str) -> list[holdback.View]:
    return [it.view async for it in gate.delegations(label=f"event={event}")]


def _are_closed(holds: list[holdback.View]) -> bool:
    return bool(holds) and all(it.obligation == "closed" for it in holds)


async def closed(gate: holdback.Gate, event: str) -> list[holdback.View]:
    while not _are_closed(holds := await _holds(gate, event)):
        await asyncio.sleep(_READ_EVERY_SECONDS)
    return holds


async def ending(
    gate: holdback.Gate, event: str, of_client: Ending, standing: Callable[[], Awaitable[int]]
) -> Ending:
    """Waits for the close and, if it rests on a lease, for any late order to be credited."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(PATIENCE_SECONDS):
            if any(it.basis == "assumed" for it in await closed(gate, event)):
                while await standing() or any(it.total for it in await _holds(gate, event)):
                    await asyncio.sleep(_READ_EVERY_SECONDS)
    holds = await _holds(gate, event)
    found = {
        "holds": len(holds),
        "reason": holds[-1].reason,
        "basis": holds[-1].basis,
        "cost": sum(it.total for it in holds),
        "needs": [need for it in holds for need in it.needs],
    }
    return Ending(
        min((it.detail["closed_at"] for it in holds if it.released), default=None),
        of_client.resolved and _are_closed(holds),
        of_client.seen | found,
    )
