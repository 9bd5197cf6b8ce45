"""`holdback repair`: records that a supplier undid an effect by hand."""

from argparse import Namespace

from holdback._cli.ledgers import home_of
from holdback._cli.output import FINE, print_json, say
from holdback._cli.store import opened
from holdback._clock import SystemClock
from holdback._errors import InvalidInput
from holdback._ledger.book import state_write
from holdback.core import ledger
from holdback.store import NoRow


async def repair(args: Namespace) -> int:
    key, options = args.key.strip(), {"reason": args.reason, "fee": args.fee}
    async with opened(args) as store:
        await home_of(store)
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
                    state_write(step, row["revision"], now),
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
