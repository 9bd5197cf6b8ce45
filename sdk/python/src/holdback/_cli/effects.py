"""`holdback effects`: a supplier's effects that need attention."""

from argparse import Namespace
from collections.abc import AsyncIterator
from typing import Any

from holdback._cli import output
from holdback._cli.ledgers import home_of, view_of
from holdback._cli.output import Line, plural, say, timestamp
from holdback._cli.store import Damage, Store, opened
from holdback._clock import SystemClock
from holdback.core import ledger
from holdback.store import Row

_AT_REST = ("committed", "absent", "undone")
_TABLE_ROWS = 200
_NOTE_CHARS = 200


async def effects(args: Namespace) -> int:
    now, damage = SystemClock().now(), Damage()
    array, lines, count = output.JsonArray(), list[Line](), 0
    async with opened(args) as store:
        async for effect in _effects(store, args, now, damage):
            count += 1
            if args.json:
                array.add(effect)
            elif count <= _TABLE_ROWS:
                lines.append(_line(effect, now))
        [counts] = await store.read("count_ledgers")
    if args.json:
        array.close()
    elif lines:
        heads = ("EFFECT KEY", "KIND", "STATUS", "DELEGATOR", "DELEGATION", "AGE")
        output.table(heads, lines, right=("AGE",))
        say()
        more = f" Only {len(lines)} are shown: use --json." if count > len(lines) else ""
        say(f"{plural(count, 'effect')}.{more}")
    elif args.all or args.search is not None:
        say(f"No effect was found in {plural(counts['ledgers'], 'state')}.")
    else:
        states = plural(counts["ledgers"], "state")
        say(f"No effect needs attention in {states}. Add --all to see every effect.")
    return damage.exit_code


async def _effects(
    store: Store, args: Namespace, now: int, damage: Damage
) -> AsyncIterator[dict[str, Any]]:
    home = await home_of(store)
    everything = args.all or args.search is not None
    async for row in _states(store, args):
        listed = []
        with damage.of(row):
            view = view_of(row, home, now)
            listed = ledger.effects(row["state"], now)
        stored = await store.read("list_effects", delegator=row["delegator"], id=row["id"])
        arguments = {it["effect_key"]: it["arguments"] for it in stored}
        for effect in listed:
            if everything or effect.status not in _AT_REST:
                work = {"delegator": view.delegator, "id": view.id, "task_id": view.task_id}
                more = {"last_error": view.last_error, "arguments": arguments.get(effect.key)}
                yield effect._asdict() | work | more


async def _states(store: Store, args: Namespace) -> AsyncIterator[Row]:
    if args.search is None:
        async for row in store.scan("page_ledgers", everything=int(args.all)):
            yield row
    else:
        for row in await store.read("search_ledgers", text=args.search.strip()):
            yield row


def _line(effect: dict[str, Any], now: int) -> Line:
    detail = effect["detail"]
    notes = [f"arguments: {str(effect['arguments'])[:_NOTE_CHARS]}"]
    if detail.get("may_still_land"):
        notes.append(f"it may still land until {timestamp(detail['lease_ends_at'])}")
    if effect["last_error"] and effect["status"] not in _AT_REST:
        notes.append(f"last error: {effect['last_error']}")
    cells = [effect[name] for name in ("key", "kind", "status", "delegator", "id")]
    return Line([*cells, output.span(now - detail["begun_at"])], notes)
