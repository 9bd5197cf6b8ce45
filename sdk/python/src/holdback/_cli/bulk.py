"""The subcommands that record one fact about many delegations. Each is safe to repeat."""

from argparse import Namespace

from holdback._cli import signing, views
from holdback._cli.listing import query_of
from holdback._cli.output import FINDING, FINE, Line, money, plural, print_json, say, table, warn
from holdback._cli.store import Json, opened
from holdback._errors import InvalidInput
from holdback._json import compact
from holdback._keys import load_jwks
from holdback.core.gate import View


async def retry(args: Namespace) -> int:
    done = "Forgot the backoff of {}. A running worker does whatever is owed."
    return await _change(args, {"retry": {}}, done)


async def rekey(args: Namespace) -> int:
    sources = {"supplier_keys": args.keys, "oversight_keys": args.oversight}
    keys = {name: compact(load_jwks(it)) for name, it in sources.items() if it is not None}
    done = "Replaced the keys of {}. New delegations take theirs from your application."
    return await _change(args, {"rekey": keys}, done)


async def rule_all(args: Namespace) -> int:
    query = query_of(args)
    if [bool(args.ids), bool(query), args.all].count(True) != 1:
        raise InvalidInput("choose the holds in one way: with --id, with filters, or with --all")
    select = {"ids": args.ids} if args.ids else {"query": query}
    ruling = {"verdict": args.verdict, "reason": args.reason, **signing.signed(args)}
    how = {"signer": ruling.pop("signer"), "dry_run": args.dry_run}
    ruled: list[View] = []
    failed: list[Json] = []
    async with opened(args, "read" if args.dry_run else "write") as store:
        async for page in store.pages("change", select=select, change={"rule": ruling}, **how):
            ruled += (views.read({"view": view}) for view in page["views"])
            failed += page["failed"]
    if ruled and not args.json:
        lines = (
            Line([it.id, it.supplier, it.detail.get("key"), money(it.amount, it.currency)])
            for it in ruled
        )
        table(("ID", "SUPPLIER", "KEY", "AMOUNT"), lines, right=("AMOUNT",))
        say()
    done = "Would rule {} on {{}}. Nothing was changed." if args.dry_run else "Ruled {} on {{}}."
    return _report(args, [it.id for it in ruled], failed, done.format(args.verdict))


async def revoke_identity(args: Namespace) -> int:
    async with opened(args, "write") as store:
        revoked = await store.operator(
            "revoke_identity", supplier=args.supplier, reason=args.reason, force=args.force
        )
    failed = [{"id": id, "error": error} for id, error in revoked["failed"]]
    done = "The supplier gets no new work. Revoked {}, for which its receipts no longer count."
    return _report(args, revoked["ids"], failed, done)


async def _change(args: Namespace, change: Json, done: str) -> int:
    select: Json = {"all": {}}
    if args.id is not None:
        select = {"one": args.id}
    elif args.supplier is not None:
        select = {"supplier": args.supplier}
    changed, failed = [], []
    async with opened(args, "write") as store:
        async for page in store.pages("change", select=select, change=change):
            changed += page["changed"]
            failed += page["failed"]
    return _report(args, changed, failed, done)


def _report(args: Namespace, changed: list[str], failed: list[Json], done: str) -> int:
    failures = [
        {"id": it["id"], "error": it["error"]["code"], "message": it["error"]["message"]}
        for it in failed
    ]
    for failure in failures:
        warn(f"{failure['id']} was not changed: {failure['message']}")
    if args.json:
        print_json({"changed": changed, "failed": failures})
    else:
        say(done.format(plural(len(changed), "delegation")))
    return FINDING if failed else FINE
