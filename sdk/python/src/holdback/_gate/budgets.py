"""A budget, as the store had it at one moment."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from holdback._money import Money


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


def read_budget(fields: Mapping[str, Any]) -> Budget:
    totals = (fields[total] for total in ("limit", "held", "spent", "written_off"))
    return Budget(
        fields["name"], *(Money.from_minor_units(it, fields["currency"]) for it in totals)
    )
