"""Lists, the journal and `verify` in both dialects. `tests/core` has them on a key-value store."""

from typing import Any

import pytest
from company import NEW_YEAR, PROVIDER, Company, sql

LISTS: list[tuple[dict[str, Any], str]] = [
    ({}, "held free"),
    ({"all": True}, "paid over held free"),
    ({"obligations": ["closed"]}, "paid over"),
    ({"all": True, "budget": "company", "actor": "ana"}, "paid held"),
    ({"all": True, "label": "po=7", "budget": "ops"}, "over"),
    ({"label": "who's=? --"}, "free"),
    (
        {"all": True, "supplier": PROVIDER, "min_amount": "6 USD", "until": NEW_YEAR + 1},
        "over held",
    ),
    ({"all": True, "since": NEW_YEAR - 999}, "over held free"),
    ({"all": True, "ordered": "0% oak_1!"}, "over"),
    ({"all": True, "ordered": "0%"}, "over"),
    ({"all": True, "ordered": "OAK"}, "over held"),
    ({"reference": "ref-paid"}, "paid"),
    ({"search": "ref-held"}, "held"),
    ({"needs_person": True, "label": "po=7"}, "over"),
    ({"disputed": True}, ""),
]
ENTRIES: list[tuple[dict[str, Any], str]] = [
    ({"budget": "ops", "period": "2026-12"}, "paid over over over paid"),
    ({"budget": "company", "period": "2026-12"}, "paid over"),
    ({"period": "2027", "until": NEW_YEAR + 2}, "held free"),
    ({"label": "po=7", "budget": "ops"}, "over over over"),
    ({"actor": "ana", "since": NEW_YEAR}, "held paid"),
    ({"delegation": "paid", "budget": "company"}, "paid paid"),
]


async def test_lists_and_the_journal_page_from_either_end(store: str) -> None:
    async with Company(store) as company:
        await company.trade()
        for newest_first, step in [(False, 1), (True, -1)]:
            for query, ids in LISTS:
                found = await company.pages(
                    "list", "delegations", query=query, newest_first=newest_first
                )
                assert [it["view"]["id"] for it in found] == ids.split()[::step], query
            for query, ids in ENTRIES:
                found = await company.pages(
                    "journal", "entries", query=query, newest_first=newest_first
                )
                named = [it["delegation"] for it in found if it["delegation"]]
                assert named == ids.split()[::step], query

        counts = await company.operator("count")
        assert [counts[it] for it in ("delegations", "unsettled", "needs_person")] == [4, 2, 1]
        span = {"since": NEW_YEAR - 5000, "until": NEW_YEAR + 5000, "step": 1000}
        assert (await company.operator("movements", name="ops", **span))["movements"] == [
            {"at": NEW_YEAR - 1000, "held": 1100, "spent": 0, "written_off": 0},
            {"at": NEW_YEAR, "held": -400, "spent": 1400, "written_off": 0},
        ]
        assert await company.problems() == []


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (
            "UPDATE holdback_periods SET spent = spent + 1 WHERE period = '2026-12'",
            "ops: in the period 2026-12, its total spent is 1401",
        ),
        (
            "DELETE FROM holdback_periods WHERE period = '2027-01'",
            "ops: in the period 2027-01, it is missing",
        ),
        (
            "DELETE FROM holdback_journal_tags WHERE tag = 'budget:company' AND id LIKE '%held%'",
            "company: its total held is 700 minor units, and its delegations add up to 700, "
            "and its journal entries to 0",
        ),
        ("UPDATE holdback_budgets SET frozen = 1 WHERE name = 'ops'", "ops: its terms are"),
    ],
)
async def test_verify_rebuilds_every_balance(store: str, damage: str, problem: str) -> None:
    async with Company(store) as company:
        await company.trade()
        await sql(store, damage)
        [found] = await company.problems()
        assert found.startswith(problem)
