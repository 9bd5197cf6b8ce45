"""Workers race for several budgets at once on PostgreSQL."""

import asyncio
import contextlib
import random

from company import NEW_YEAR, Company, sql

import holdback

TEAMS = ["a", "b", "c", "d"]
OTHERS = """SELECT 1 FROM pg_stat_activity WHERE datname = current_database()
    AND backend_type = 'client backend' AND pid <> pg_backend_pid()"""
DEADLOCKS = "SELECT deadlocks FROM pg_stat_database WHERE datname = current_database()"


async def buy(store: str, worker: int) -> list[str]:
    """Holds until a budget has refused five times, and gives the budgets that did."""
    chance, refusals, orders = random.Random(worker), list[str](), 0
    async with Company(store) as company:
        # Half of the workers have seen the new year in.
        company.time = NEW_YEAR - worker % 2
        while len(refusals) < 5:
            id, orders = f"{worker}-{orders}", orders + 1
            try:
                await company.hold(id, "3.00 USD", budgets=chance.sample(TEAMS, 3))
                if chance.random() < 0.3:
                    await company.buyer("raise", id=id, hold="4.00 USD")
            except holdback.BudgetExceeded as refusal:
                refusals.append(str(refusal).split('"')[1])
                continue
            if chance.random() < 0.5:
                await company.buyer("accept", id=id, amount="2.00 USD")
    return refusals


async def change_terms(store: str, done: asyncio.Event) -> None:
    """Each change locks a budget and all that are above it."""
    chance = random.Random(0)
    async with Company(store) as company:
        while not done.is_set():
            parent = chance.choice(["company", "zone"])
            await company.buyer("set_budget", name=chance.choice(TEAMS), parent=parent)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(done.wait(), 0.05)


async def test_racing_workers_neither_pass_a_shared_parent_nor_deadlock(postgres: str) -> None:
    async with Company(postgres) as company:
        await company.buyer("set_budget", name="company", limit="150.00 USD")
        await company.buyer("set_budget", name="zone", limit="900.00 USD", parent="company")
        for name in TEAMS:
            terms = {"limit": "900.00 USD", "parent": "company", "period": "day"}
            await company.buyer("set_budget", name=name, **terms)

        changing = asyncio.create_task(change_terms(postgres, done := asyncio.Event()))
        try:
            refusals = await asyncio.gather(*(buy(postgres, worker) for worker in range(8)))
        finally:
            done.set()
            await changing
        assert {name for names in refusals for name in names} == {"company"}
        assert await company.problems() == []

    # After the last refusal, each worker can have closed one hold for less.
    [(used,)] = await sql(
        postgres, "SELECT held + spent FROM holdback_budgets WHERE name = 'company'"
    )
    assert 15000 - 300 - 8 * 200 < used <= 15000
    # A connection reports its deadlocks as it ends.
    while await sql(postgres, OTHERS):
        await asyncio.sleep(0.05)
    assert await sql(postgres, DEADLOCKS) == [(0,)]
