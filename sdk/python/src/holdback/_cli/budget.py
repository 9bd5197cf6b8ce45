"""`holdback budget` and `holdback unit`."""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator

from holdback._cli import signing, views
from holdback._cli.output import FINE, Line, money, print_json, say, table, timestamp
from holdback._cli.store import Json, Purpose, Store, location_of, may_exist, opened
from holdback._errors import InvalidInput
from holdback._json import compact
from holdback._keys import load_jwks
from holdback._money import Money

_TOTALS = ("held", "spent", "written_off")
_AMOUNTS = ("limit", *_TOTALS, "available")
_TERMS = ("parent", "period", "per_call", "supplier", "approval_over", "approval_keys", "clear")


async def budget(args: Namespace) -> int:
    terms = {name: value for name in _TERMS if (value := getattr(args, name)) is not None}
    if args.limit:
        terms["limit"] = " ".join(args.limit)
    if "approval_keys" in terms:
        terms["approval_keys"] = compact(load_jwks(terms["approval_keys"]))
    is_change = bool(terms) or args.frozen is not None
    if args.name is None and (is_change or args.periods):
        raise InvalidInput("name the budget")
    if args.force and not terms:
        raise InvalidInput("--force goes with a new limit")

    async with opened(args, _purpose(args, terms.get("limit")) if is_change else "read") as store:
        stated = {"name": args.name, "by": signing.who(args), "reason": args.reason}
        if terms:
            await store.buyer("set_budget", **stated, **terms, force=args.force)
        if args.frozen is not None:
            await store.operator("freeze", **stated, frozen=args.frozen)
        if args.periods:
            return await _periods(args, store)
        budgets = (await store.operator("budgets", name=args.name))["budgets"]
    if args.json:
        print_json(budgets if args.name is None else budgets[0])
    elif budgets:
        heads = [name.replace("_", " ").upper() for name in _AMOUNTS]
        table(["BUDGET", *heads], (_line(*it) for it in as_tree(budgets)), right=heads)
    else:
        say('The store has no budgets. Set one with: holdback budget NAME "50000.00 USD"')
    return FINE


def _purpose(args: Namespace, limit: str | None) -> Purpose:
    """A bad amount creates no store. One in a unit can be read only by a store that has it."""
    if limit is None:
        return "write"
    try:
        Money(limit)
    except InvalidInput:
        if not may_exist(location_of(args)):
            raise
        return "write"
    return "create"


def as_tree(budgets: list[Json]) -> Iterator[tuple[Json, int]]:
    """Each budget, after its parent, and how deep it is."""
    names, below = {it["name"] for it in budgets}, defaultdict[str | None, list[Json]](list)
    for it in budgets:
        below[it["parent"] if it.get("parent") in names else None].append(it)

    def walk(parent: str | None, depth: int) -> Iterator[tuple[Json, int]]:
        for it in below[parent]:
            yield it, depth
            yield from walk(it["name"], depth + 1)

    return walk(None, 0)


def _line(it: Json, depth: int) -> Line:
    # The tree shows the parent.
    terms = list(views.budget_terms(it | ({"parent": None} if depth else {}), it["currency"]))
    if period := it.get("current_period"):
        terms.append(f"these totals are for {period}, until {timestamp(it['resets_at'])}")
    indent = "  " * depth
    amounts = (money(it[name], it["currency"]) for name in _AMOUNTS)
    return Line([indent + it["name"], *amounts], [f"{indent}({'; '.join(terms)})"] if terms else ())


async def _periods(args: Namespace, store: Store) -> int:
    reply = await store.operator("periods", name=args.name)
    if args.json:
        print_json(reply)
    elif reply["periods"]:
        heads = [name.replace("_", " ").upper() for name in _TOTALS]
        lines = (
            Line([it["period"], *(money(it[name], reply["currency"]) for name in _TOTALS)])
            for it in reply["periods"]
        )
        table(["PERIOD", *heads], lines, right=heads)
    else:
        say("Nothing has been booked to a period of this budget.")
    return FINE


async def unit(args: Namespace) -> int:
    if args.code is None:
        async with opened(args, "read") as store:
            units = (await store.operator("units"))["units"]
    elif args.decimals is None:
        raise InvalidInput("give the unit's decimal places too, as in: holdback unit USDC 6")
    else:
        async with opened(args, "create") as store:
            units = [await store.operator("declare_unit", code=args.code, decimals=args.decimals)]
    if args.json:
        print_json(units if args.code is None else units[0])
    elif units:
        lines = (Line([it["code"], it["decimals"]]) for it in units)
        table(("UNIT", "DECIMALS"), lines, right=("DECIMALS",))
    else:
        say("The store has no units of its own. Declare one with: holdback unit USDC 6")
    return FINE
