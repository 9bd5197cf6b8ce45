"""`holdback budget`: shows budgets, or sets one's limit."""

from argparse import Namespace
from typing import Any

from holdback._cli.output import FINE, Line, money, print_json, say, table
from holdback._cli.store import opened
from holdback._errors import InvalidInput
from holdback._gate.budgets import set_limit
from holdback._money import Money
from holdback.store import Row

_AMOUNTS = ("limit", "held", "spent", "written_off", "available")


async def budget(args: Namespace) -> int:
    limit = Money(" ".join(args.limit)) if args.limit else None
    async with opened(args, create=limit is not None) as store:
        if limit is not None:
            await set_limit(store, args.name, limit)
        if args.name is None:
            rows = await store.read("list_budgets")
        elif not (rows := await store.read("read_budget", name=args.name)):
            raise InvalidInput(f"there is no budget {args.name!r}: give a limit to set it")
    budgets = [figures(row) for row in rows]
    if args.json:
        print_json(budgets if args.name is None else budgets[0])
    elif budgets:
        heads = [name.replace("_", " ").upper() for name in _AMOUNTS]
        lines = (
            Line([it["name"], *(money(it[name], it["currency"]) for name in _AMOUNTS)])
            for it in budgets
        )
        table(["BUDGET", *heads], lines, right=heads)
    else:
        say('The store has no budgets. Set one with: holdback budget NAME "50000.00 USD"')
    return FINE


def figures(row: Row) -> dict[str, Any]:
    used = {name: row[name] for name in ("held", "spent", "written_off")}
    named = {"name": row["name"], "currency": row["currency"], "limit": row["amount"]}
    return named | used | {"available": row["amount"] - sum(used.values())}
