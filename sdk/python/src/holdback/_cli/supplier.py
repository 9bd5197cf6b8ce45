"""The subcommands for a supplier's store."""

from argparse import Namespace
from collections.abc import AsyncIterator, Sequence
from typing import Any

from holdback._cli import output
from holdback._cli.output import FINE, Line, plural, print_json, say, timestamp
from holdback._cli.store import Damage, Store, opened
from holdback._clock import SystemClock
from holdback._errors import CorruptState, InvalidInput
from holdback._ledger.book import _state_write
from holdback._store import Write
from holdback.core import ledger
from holdback.store import NoRow, Row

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
    home = await _home(store)
    everything = args.all or args.search is not None
    async for row in _states(store, args):
        listed = []
        with damage.of(row):
            view = _view_of(row, home, now)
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


async def repair(args: Namespace) -> int:
    key, options = args.key.strip(), {"reason": args.reason, "fee": args.fee}
    async with opened(args) as store:
        await _home(store)
        while True:
            owner = await store.read_one("find_effect", effect_key=key)
            address = {name: owner[name] for name in ("delegator", "id")} if owner else None
            row = await store.read_one("load_ledger", **address) if address else None
            if address is None or row is None or row["state"] is None:
                raise InvalidInput(f"the store has no effect {key!r}: see `holdback effects`")
            now, home = SystemClock().now(), ledger.Home(row["ledger"], row["purged_through"])
            step = ledger.repair(row["state"], home, key, options, now)
            try:
                await store.write(
                    _state_write(step, row["revision"], now),
                    *(("insert_ledger_record", address | it._asdict()) for it in step.records),
                )
            except NoRow:
                continue
            break
    if args.json:
        print_json(step.view._asdict())
    else:
        say(f"{key} is recorded as undone.")
        if step.view.fenced:
            say("Once nothing else is pending, the supplier's worker signs the next receipt.")
    return FINE


async def purge(args: Namespace) -> int:
    now, damage, count = SystemClock().now(), Damage(), 0
    async with opened(args) as store:
        home = await _home(store)
        async for page in store.pages("page_purgeable", before=now - args.older_than):
            finished = []
            for row in page:
                with damage.of(row):
                    if await _is_finished(store, row, home):
                        finished.append(row)
            count += len(finished) if args.dry_run else await delete(store, finished)
        through = (await _home(store)).purged_through
    if args.json:
        print_json({"purged": count, "dry_run": args.dry_run, "purged_through": through})
    elif args.dry_run:
        say(f"Would purge {plural(count, 'finished state')}. Nothing was deleted.")
    else:
        say(f"Purged {plural(count, 'finished state')}.")
        if through is not None:
            say(f"Unknown work opened up to {timestamp(through)} is rejected, and never attested.")
    return damage.exit_code


async def _is_finished(store: Store, row: Row, home: ledger.Home) -> bool:
    """The state has the last word, under any id that the store has had."""
    now = SystemClock().now()
    if _view_of(row, home, now).finished:
        return True
    former = [ledger.Home(it["value"]) for it in await store.read("former_ledger_ids")]
    return any(_view_of(row, it, now).finished for it in former)


async def delete(store: Store, rows: Sequence[Row]) -> int:
    """Deletes the states that are still at these revisions, and counts them."""
    if not rows:
        return 0
    newest = max(row["opened_at"] for row in rows)
    writes: list[Write] = [("raise_purged_through", {"opened_at": newest})]
    for row in rows:
        address = {name: row[name] for name in ("delegator", "id", "revision")}
        names = ("purge_ledger", "purge_effects", "purge_ledger_records")
        writes += [(name, address) for name in names]
    try:
        await store.write(*writes)
    except NoRow:
        # One of them has just been saved, and so is no longer old. Halving finds it.
        half = len(rows) // 2
        return half and await delete(store, rows[:half]) + await delete(store, rows[half:])
    return len(rows)


async def new_ledger_id(args: Namespace) -> int:
    async with opened(args) as store:
        former, minted = (await _home(store)).ledger, ledger.mint_id()
        if not args.yes:
            raise InvalidInput(
                "with a new id, the store answers `unknown` for all earlier work, for good. That "
                "is right only after a restore from backup. Add --yes to go on"
            )
        await store.write(("retire_ledger_id", {}), ("set_ledger_id", {"ledger": minted}))
    if args.json:
        print_json({"ledger": minted, "former": former})
    else:
        say(f"The ledger id is now {minted}. It was {former}.")
        say("Start the supplier's servers afresh, so that their cards show it.")
    return FINE


async def _home(store: Store) -> ledger.Home:
    row = await store.read_one("read_home")
    if row is None:
        raise InvalidInput("no supplier has used this store. For a buyer's, see `holdback list`")
    return ledger.Home(row["ledger"], row["purged_through"])


def _view_of(row: Row, home: ledger.Home, now: int) -> ledger.View:
    view = ledger.inspect(row["state"], home, now)
    if (view.delegator, view.id) != (row["delegator"], row["id"]):
        raise CorruptState(f"its row holds the state of {view.id!r}")
    return view
