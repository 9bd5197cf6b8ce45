"""`holdback new-ledger-id`: for a supplier's store that was restored from a backup."""

from argparse import Namespace

from holdback._cli.ledgers import home_of
from holdback._cli.output import FINE, print_json, say
from holdback._cli.store import opened
from holdback._errors import InvalidInput
from holdback.core import ledger


async def new_ledger_id(args: Namespace) -> int:
    async with opened(args) as store:
        former, minted = (await home_of(store)).ledger, ledger.mint_id()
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
