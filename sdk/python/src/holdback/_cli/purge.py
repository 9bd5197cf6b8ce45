"""`holdback purge`: deletes a supplier's old finished states."""

from argparse import Namespace
from collections.abc import Sequence

from holdback._cli.ledgers import home_of, view_of
from holdback._cli.output import plural, print_json, say, timestamp
from holdback._cli.store import Damage, Store, opened
from holdback._clock import SystemClock
from holdback._store import Write
from holdback.core import ledger
from holdback.store import NoRow, Row


async def purge(args: Namespace) -> int:
    now, damage, count = SystemClock().now(), Damage(), 0
    async with opened(args) as store:
        home = await home_of(store)
        async for page in store.pages("page_purgeable", before=now - args.older_than):
            finished = []
            for row in page:
                with damage.of(row):
                    if await _is_finished(store, row, home):
                        finished.append(row)
            count += len(finished) if args.dry_run else await delete(store, finished)
        through = (await home_of(store)).purged_through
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
    if view_of(row, home, now).finished:
        return True
    former = [ledger.Home(it["value"]) for it in await store.read("former_ledger_ids")]
    return any(view_of(row, it, now).finished for it in former)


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
