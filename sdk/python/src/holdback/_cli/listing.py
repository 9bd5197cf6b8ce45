"""`holdback list`: what is held or disputed."""

import bisect
from argparse import Namespace
from collections import Counter
from collections.abc import AsyncIterator

from holdback._cli import output, views
from holdback._cli.output import FINDING, Line, money, plural, say
from holdback._cli.spreadsheet import Number, Sheet
from holdback._cli.store import Damage, Json, opened
from holdback._clock import SystemClock
from holdback._errors import InvalidInput
from holdback.core.gate import View

_FILTERS = (
    *("supplier", "obligations", "min_amount", "max_amount", "older_than", "newer_than"),
    *("budget", "label", "actor", "ordered"),
)
_OWN_FILTERS = ("all", "search", "reference", "needs_person")
_AMOUNTS = ("amount", "held", "spent", "written_off", "released")
_COLUMNS = (
    *("id", "status", "delegator", "supplier", "business_key", "budget", "task", "task_id"),
    *("obligation", "escalation", "reason", "receipt", "currency", *_AMOUNTS),
    *("opened_at", "closed_at", "next_retry_at", "last_error", "basis", "total", "flags", "needs"),
    *("ordered", "reference", "actor", "labels", "budgets", "approval", "return"),
)
_TABLE_ROWS = 200
_HEADS = (
    *("ID", "STATUS", "SUPPLIER", "KEY", "TASK", "OBLIGATION", "BASIS"),
    *("AMOUNT", "AGE", "NEXT RETRY"),
)


async def list_delegations(args: Namespace) -> int:
    if args.csv and args.json:
        raise InvalidInput("give --csv or --json, not both")
    query = query_of(args) | {name: getattr(args, name) for name in _OWN_FILTERS}
    damage, with_closed, needs_person = Damage(), False, False
    async with opened(args, "read") as store:

        async def found() -> AsyncIterator[View]:
            nonlocal with_closed, needs_person
            async for page in store.pages("list", query=query):
                with_closed = page["with_closed"]
                damage.note(page["damaged"])
                for listed in page["delegations"]:
                    needs_person |= bool(listed["needs"])
                    yield views.read(listed)

        if args.csv or args.json:
            await (_print_csv if args.csv else _print_json)(_limited(found(), args.limit))
        else:
            tally = _Oldest(args.limit or _TABLE_ROWS)
            async for view in found():
                tally.add(view)
            _print_table(tally, SystemClock().now())
            shown = tally.count + len(damage.ids)
            _say_what_was_left_out(await store.operator("count"), with_closed, shown)
    return FINDING if args.exit_code and needs_person else damage.exit_code


def query_of(args: Namespace) -> Json:
    """The filters that `list` and `rule-all` share, as far as they are given."""
    return {name: value for name in _FILTERS if (value := getattr(args, name)) not in (None, [])}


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
    output.table(_HEADS, (_line(view, now) for view in tally.views), right=("AMOUNT", "AGE"))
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
        view.basis,
        money(view.amount, view.currency),
        output.span(now - view.opened_at),
        output.due(view.detail.get("next_action_at"), now),
    ]
    notes = [*views.order_notes(view), *views.money_notes(view), ("last error", view.last_error)]
    return Line(cells, [f"{name}: {note}" for name, note in notes if note])


def _say_what_was_left_out(counts: Json, with_closed: bool, shown: int) -> None:
    closed = 0 if with_closed else counts["delegations"] - counts["unsettled"]
    filtered = counts["delegations"] - closed - shown
    if not counts["delegations"]:
        say("The store has no delegations.")
        if counts["ledgers"]:
            say("It has a supplier's ledger: see `holdback effects`.")
    elif filtered > 0:
        say(
            f"{'' if shown else 'Nothing matches. '}Filtered out: {plural(filtered, 'delegation')}."
        )
    elif not shown:
        say("Nothing is held or disputed.")
    if waiting := counts["needs_person"]:
        say(f"{waiting:,} in the store {'needs' if waiting == 1 else 'need'} a person.")
    if closed:
        say(f"Left out: {plural(closed, 'closed delegation')}. Add --all to see what has closed.")


async def _print_json(found: AsyncIterator[View]) -> None:
    array = output.JsonArray()
    async for view in found:
        array.add(views.as_json(view))
    array.close()


async def _print_csv(found: AsyncIterator[View]) -> None:
    sheet = Sheet(_COLUMNS)
    async for view in found:
        detail, cells = view.detail, views.as_json(view)
        times = {
            "opened_at": view.opened_at,
            "closed_at": detail.get("closed_at"),
            "next_retry_at": detail.get("next_action_at"),
        }
        sheet.add(
            {
                **detail,
                **cells,
                **{name: Number.of(cells[name], view.currency) for name in (*_AMOUNTS, "total")},
                **{name: output.timestamp(at) for name, at in times.items() if at is not None},
                **{name: " ".join(detail.get(name, ())) for name in ("flags", "needs")},
                "business_key": detail.get("key"),
                "receipt": detail.get("receipt", {}).get("outcome"),
                "currency": output.code(view.currency),
                "ordered": detail.get("summary"),
                "reference": "; ".join(detail.get("references", ())),
                "labels": views.labels(detail.get("labels", {})),
                "budgets": "; ".join(detail.get("budgets", ())),
                "approval": detail.get("approval", {}).get("state"),
                "return": views.returning(view),
            }
        )
