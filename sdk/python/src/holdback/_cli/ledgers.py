"""How the subcommands read a supplier's store."""

from holdback._cli.store import Store
from holdback._errors import CorruptState, InvalidInput
from holdback.core import ledger
from holdback.store import Row


async def home_of(store: Store) -> ledger.Home:
    row = await store.read_one("read_home")
    if row is None:
        raise InvalidInput("no supplier has used this store. For a buyer's, see `holdback list`")
    return ledger.Home(row["ledger"], row["purged_through"])


def view_of(row: Row, home: ledger.Home, now: int) -> ledger.View:
    view = ledger.inspect(row["state"], home, now)
    if (view.delegator, view.id) != (row["delegator"], row["id"]):
        raise CorruptState(f"its row holds the state of {view.id!r}")
    return view
