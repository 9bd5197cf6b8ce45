"""The subcommands that change a supplier's store."""

from argparse import Namespace

from holdback._cli import store, views
from holdback._cli.output import FINE, plural, print_json, say, timestamp
from holdback._cli.store import Damage, opened


async def repair(args: Namespace) -> int:
    async with opened(args, "write") as ledger:
        repaired = await ledger.operator("repair", key=args.key, reason=args.reason, fee=args.fee)
    view = views.with_detail(repaired["view"])
    if args.json:
        print_json(view)
    else:
        say(f"{args.key.strip()} is recorded as undone.")
        if view["fenced"]:
            say("Once nothing else is pending, the supplier's worker signs the next receipt.")
    return FINE


async def purge(args: Namespace) -> int:
    async with opened(args, "read" if args.dry_run else "write") as ledger:
        purged = await ledger.operator(
            "purge", older_than=args.older_than, dry_run=args.dry_run, page_size=store.PAGE_ROWS
        )
    count, through, damage = purged["purged"], purged["purged_through"], Damage()
    damage.note(purged["damaged"])
    if args.json:
        print_json({"purged": count, "dry_run": args.dry_run, "purged_through": through})
    elif args.dry_run:
        say(f"Would purge {plural(count, 'finished state')}. Nothing was deleted.")
    else:
        say(f"Purged {plural(count, 'finished state')}.")
        if through is not None:
            say(f"Unknown work opened up to {timestamp(through)} is rejected, and never attested.")
    return damage.exit_code


async def new_ledger_id(args: Namespace) -> int:
    async with opened(args, "write" if args.yes else "read") as ledger:
        ids = await ledger.operator("new_ledger_id", confirmed=args.yes)
    if args.json:
        print_json(ids)
    else:
        say(f"The ledger id is now {ids['ledger']}. It was {ids['former']}.")
        say("Start the supplier's servers afresh, so that their cards show it.")
    return FINE
