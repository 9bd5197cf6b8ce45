"""`holdback effects`: a supplier's effects that need attention."""

from argparse import Namespace
from typing import Any

from holdback._cli import output, views
from holdback._cli.output import Line, plural, say, timestamp
from holdback._cli.store import Damage, opened
from holdback._clock import SystemClock

_AT_REST = ("committed", "absent", "undone")
_TABLE_ROWS = 200
_NOTE_CHARS = 200


async def effects(args: Namespace) -> int:
    now, damage = SystemClock().now(), Damage()
    array, lines, count = output.JsonArray(), list[Line](), 0
    async with opened(args, "read") as store:
        async for page in store.pages("effects", all=args.all, search=args.search):
            damage.note(page["damaged"])
            for effect in map(views.with_detail, page["effects"]):
                count += 1
                if args.json:
                    array.add(effect)
                elif count <= _TABLE_ROWS:
                    lines.append(_line(effect, now))
        counts = await store.operator("count")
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


def _line(effect: dict[str, Any], now: int) -> Line:
    detail = effect["detail"]
    notes = [f"arguments: {str(effect['arguments'])[:_NOTE_CHARS]}"]
    if detail.get("may_still_land"):
        notes.append(f"it may still land until {timestamp(detail['lease_ends_at'])}")
    if effect["last_error"] and effect["status"] not in _AT_REST:
        notes.append(f"last error: {effect['last_error']}")
    cells = [effect[name] for name in ("key", "kind", "status", "delegator", "id")]
    return Line([*cells, output.span(now - detail["begun_at"])], notes)
