"""`holdback list`: what is held or disputed."""

import bisect
from argparse import Namespace
from collections import Counter
from collections.abc import AsyncIterator, Callable

from holdback._cli import output, views
from holdback._cli.output import Line, money, plural, say
from holdback._cli.search import search
from holdback._cli.spreadsheet import print_csv
from holdback._cli.store import Damage, Store, opened, view_of
from holdback._clock import SystemClock
from holdback._errors import InvalidInput
from holdback._money import Money
from holdback.core.gate import View
from holdback.store import Row

_TABLE_ROWS = 200


async def list_delegations(args: Namespace) -> int:
    if args.csv and args.json:
        raise InvalidInput("give --csv or --json, not both")
    now = SystemClock().now()
    fits, damage = _filter(args, now), Damage()
    async with opened(args) as store:

        async def found() -> AsyncIterator[View]:
            async for row in _candidates(store, args):
                view = None
                with damage.of(row):
                    view = view_of(row, now)
                if view and fits(view):
                    yield view

        if args.csv or args.json:
            await (print_csv if args.csv else _print_json)(_limited(found(), args.limit))
        else:
            tally = _Oldest(args.limit or _TABLE_ROWS)
            async for view in found():
                tally.add(view)
            _print_table(tally, now)
            await _say_what_was_left_out(store, args, tally.count + len(damage.ids))
    return damage.exit_code


def _wants_closed(args: Namespace) -> bool:
    return bool(args.all or args.search is not None or "closed" in args.obligation)


async def _candidates(store: Store, args: Namespace) -> AsyncIterator[Row]:
    if args.search is None:
        closed = int(_wants_closed(args))
        async for row in store.scan("page_delegations", closed=closed, supplier=args.supplier):
            yield row
    else:
        for id in await search(store, args.search.strip()):
            for row in await store.read("read_delegation", id=id):
                yield row


def _filter(args: Namespace, now: int) -> Callable[[View], bool]:
    least, most = (None if it is None else Money(it) for it in (args.min_amount, args.max_amount))
    currencies = {bound.currency for bound in (least, most) if bound}
    if len(currencies) > 1:
        raise InvalidInput("--min-amount and --max-amount are in different currencies")
    return lambda view: (
        args.supplier in (None, view.supplier)
        and (not args.obligation or view.obligation in args.obligation)
        and currencies <= {view.currency}
        and (least is None or view.amount >= least.minor_units)
        and (most is None or view.amount <= most.minor_units)
        and (args.older_than is None or now - view.opened_at >= args.older_than)
        and (args.newer_than is None or now - view.opened_at < args.newer_than)
    )


class _Oldest:
    """Keeps the oldest views, and counts them all."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self.views: list[View] = []
        self.count = 0
        self.held: Counter[str] = Counter()

    def add(self, view: View) -> None:
        self.count += 1
        self.held[view.currency] += view.held
        bisect.insort(self.views, view, key=lambda it: (it.opened_at, it.id))
        del self.views[self._limit :]


async def _limited(found: AsyncIterator[View], limit: int | None) -> AsyncIterator[View]:
    oldest = _Oldest(limit or 0)
    async for view in found:
        if limit is None:
            yield view
        else:
            oldest.add(view)
    for view in oldest.views:
        yield view


def _print_table(tally: _Oldest, now: int) -> None:
    if not tally.views:
        return
    heads = ("ID", "STATUS", "SUPPLIER", "KEY", "TASK", "OBLIGATION", "AMOUNT", "AGE", "NEXT RETRY")
    output.table(heads, (_line(view, now) for view in tally.views), right=("AMOUNT", "AGE"))
    held = " and ".join(money(sum, currency) for currency, sum in sorted((+tally.held).items()))
    say()
    say(f"{plural(tally.count, 'delegation')}, with {held or 'nothing'} held.")
    if tally.count > len(tally.views):
        say(f"Only the oldest {len(tally.views):,} are shown: raise --limit, or use --csv.")


def _line(view: View, now: int) -> Line:
    cells = [
        view.id,
        views.status(view),
        view.supplier,
        view.detail.get("key"),
        view.task,
        views.obligation(view),
        money(view.amount, view.currency),
        output.span(now - view.opened_at),
        output.due(view.detail.get("next_action_at"), now),
    ]
    return Line(cells, [f"last error: {view.last_error}"] if view.last_error else [])


async def _say_what_was_left_out(store: Store, args: Namespace, shown: int) -> None:
    [counts] = await store.read("count_delegations")
    closed = 0 if _wants_closed(args) else counts["delegations"] - counts["unsettled"]
    filtered = counts["delegations"] - closed - shown
    if not counts["delegations"]:
        say("The store has no delegations.")
        if (await store.read("count_ledgers"))[0]["ledgers"]:
            say("It has a supplier's ledger: see `holdback effects`.")
    elif filtered > 0:
        say(
            f"{'' if shown else 'Nothing matches. '}Filtered out: {plural(filtered, 'delegation')}."
        )
    elif not shown:
        say("Nothing is held or disputed.")
    if closed:
        say(f"Left out: {plural(closed, 'closed delegation')}. Add --all to see what has closed.")


async def _print_json(found: AsyncIterator[View]) -> None:
    array = output.JsonArray()
    async for view in found:
        array.add(views.as_json(view))
    array.close()
