"""Budgets in the store. Their totals move only with a delegation's step, in `book`."""

from dataclasses import dataclass

from holdback._errors import BudgetExceeded, InvalidInput
from holdback._money import Money
from holdback._store import Database
from holdback.store import NoRow


@dataclass(frozen=True, slots=True)
class Budget:
    name: str
    limit: Money
    held: Money
    spent: Money
    written_off: Money

    @property
    def available(self) -> Money:
        used = self.held.minor_units + self.spent.minor_units + self.written_off.minor_units
        return Money.from_minor_units(self.limit.minor_units - used, self.limit.currency)


async def set_limit(db: Database, name: str, limit: Money) -> None:
    row = {"name": name, "currency": limit.currency, "amount": limit.minor_units}
    try:
        await db.write(("set_budget", row))
    except NoRow:
        budget = await read(db, name)
        if budget.limit.currency != limit.currency:
            raise InvalidInput(
                f"the budget {name!r} is in {budget.limit.currency}, not {limit.currency}"
            ) from None
        raise BudgetExceeded(
            f"the budget {name!r} already uses more than {limit}: {budget.held} is held, "
            f"{budget.spent} spent and {budget.written_off} written off"
        ) from None


async def read(db: Database, name: str) -> Budget:
    row = await db.read_one("read_budget", name=name)
    if row is None:
        raise InvalidInput(f"there is no budget {name!r}: set it first")
    columns = ("amount", "held", "spent", "written_off")
    return Budget(name, *(Money.from_minor_units(row[c], row["currency"]) for c in columns))


async def why_refused(db: Database, name: str, hold: Money) -> Exception:
    budget = await read(db, name)
    if budget.limit.currency != hold.currency:
        return InvalidInput(f"the budget {name!r} is in {budget.limit.currency}: {hold} is not")
    return BudgetExceeded(
        f"the budget {name!r} has {budget.available} left of {budget.limit}, which does not "
        f"cover {hold}. Nothing was held or sent."
    )
