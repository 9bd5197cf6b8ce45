"""The subcommands that record one fact about many delegations. Each is safe to repeat."""

import difflib
from argparse import Namespace

from holdback._cli.output import FINDING, FINE, plural, print_json, say, warn
from holdback._cli.store import Store, opened
from holdback._clock import SystemClock
from holdback._errors import HoldbackError, InvalidInput
from holdback._gate.book import Book, Event
from holdback._keys import load_jwks
from holdback.core import gate


async def retry(args: Namespace) -> int:
    async with opened(args) as store:
        done = "Forgot the backoff of {}. A running worker does whatever is owed."
        return await _apply(store, args, await _selected(store, args), gate.retry, done)


async def rekey(args: Namespace) -> int:
    sources = {"supplier_keys": args.keys, "oversight_keys": args.oversight}
    keys = {name: load_jwks(source) for name, source in sources.items() if source is not None}
    if not keys:
        raise InvalidInput("give --keys, --oversight or both")
    if args.all and args.keys is not None:
        raise InvalidInput("--keys with --all would let one supplier sign for all: use --supplier")
    async with opened(args) as store:
        return await _apply(
            store,
            args,
            await _selected(store, args),
            lambda state, now: gate.rekey(state, keys, now),
            "Replaced the keys of {}. New delegations take theirs from your application.",
        )


async def revoke_identity(args: Namespace) -> int:
    supplier = args.supplier.strip()
    async with opened(args) as store:
        if not args.force:
            await _check_known(store, supplier, " Nothing was revoked; --force bars it anyway.")
        return await _apply(
            store,
            args,
            await Book(store, SystemClock()).bar_supplier(supplier),
            lambda state, now: gate.revoke_identity(state, {"reason": args.reason}, now),
            "The supplier gets no new work. Revoked {}, for which its receipts no longer count.",
        )


async def _selected(store: Store, args: Namespace) -> list[str]:
    if args.id is not None:
        return [(await Book(store, SystemClock()).load(args.id.strip()))["id"]]
    if args.supplier is not None:
        await _check_known(store, args.supplier)
    rows = store.scan("page_delegations", closed=0, supplier=args.supplier)
    return [row["id"] async for row in rows]


async def _check_known(store: Store, supplier: str, advice: str = "") -> None:
    """A mistyped name would match nothing, and look like success."""
    known = [row["supplier"] for row in await store.read("list_suppliers")]
    if supplier not in known:
        near = "".join(
            f" Did you mean {it!r}?" for it in difflib.get_close_matches(supplier, known, 1)
        )
        raise InvalidInput(f"no delegation went to {supplier!r}.{near}{advice}")


async def _apply(store: Store, args: Namespace, ids: list[str], event: Event, done: str) -> int:
    book = Book(store, SystemClock())
    changed, failed = [], []
    for id in ids:
        try:
            await book.apply(id, event)
        except HoldbackError as error:
            warn(f"{id} was not changed: {error}")
            failed.append({"id": id, "error": error.code, "message": str(error)})
        else:
            changed.append(id)
    if args.json:
        print_json({"changed": changed, "failed": failed})
    else:
        say(done.format(plural(len(changed), "delegation")))
    return FINDING if failed else FINE
