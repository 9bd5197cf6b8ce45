"""`holdback budget`: shows budgets, or sets one's limit."""

from argparse import Namespace

from holdback._cli.output import FINE, Line, money, print_json, say, table
from holdback._cli.store import opened
from holdback._money import Money

_AMOUNTS = ("limit", "held", "spent", "written_off", "available")


async def budget(args: Namespace) -> int:
    if args.limit:
        # Read first, so that a bad amount creates no store.
        limit = Money(" ".join(args.limit))
        async with opened(args, "create") as store:
            budgets = [await store.buyer("set_budget", name=args.name, limit=str(limit))]
    else:
        async with opened(args, "read") as store:
            budgets = (await store.operator("budgets", name=args.name))["budgets"]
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
