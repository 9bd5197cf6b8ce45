"""A budget, as the store had it at one moment, and the entries that it is the sum of."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any, Literal, TypeAlias

from holdback._money import Money

BudgetTerm: TypeAlias = Literal[
    "parent", "period", "per_call", "supplier", "approval_over", "approval_keys"
]

_EPOCH = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True, slots=True)
class Budget:
    """With a `period`, the totals are those of the `current_period`."""

    name: str
    limit: Money
    held: Money
    spent: Money
    written_off: Money
    _: KW_ONLY
    parent: str | None = None
    period: str | None = None
    per_call: Money | None = None
    supplier: str | None = None
    approval_over: Money | None = None
    frozen: bool = False
    current_period: str | None = None
    resets_at: datetime | None = None

    @property
    def available(self) -> Money:
        """What is left of its own limit. A parent may have less."""
        used = self.held.minor_units + self.spent.minor_units + self.written_off.minor_units
        return Money.from_minor_units(max(0, self.limit.minor_units - used), self.limit.currency)


@dataclass(frozen=True, slots=True, kw_only=True)
class JournalEntry:
    """One movement of money, or one change to a budget.

    `held`, `spent` and `written_off` are changes, so they may be negative. Each of `budgets` moves
    by the whole of them, in the period that it maps to.
    """

    id: str
    at: datetime
    event: str
    delegation: str | None
    supplier: str | None
    actor: str | None
    labels: Mapping[str, str]
    budgets: Mapping[str, str | None]
    currency: str
    held: Decimal
    spent: Decimal
    written_off: Decimal
    limit: Money | None
    by: str | None
    reason: str | None


def read_budget(fields: Mapping[str, Any]) -> Budget:
    amounts = ("limit", "held", "spent", "written_off", "per_call", "approval_over")
    same = ("name", "parent", "period", "supplier", "frozen", "current_period")
    read = {name: fields[name] for name in same if name in fields}
    read |= {name: _money(fields, name) for name in amounts if name in fields}
    if "resets_at" in fields:
        read["resets_at"] = _time(fields["resets_at"])
    return Budget(**read)


def read_entry(fields: Mapping[str, Any]) -> JournalEntry:
    same = ("id", "event", "delegation", "supplier", "actor", "labels", "currency", "by", "reason")
    minor_unit = Money.from_minor_units(1, fields["currency"]).amount
    return JournalEntry(
        **{name: fields[name] for name in same},
        **{name: _scaled(fields[name], minor_unit) for name in ("held", "spent", "written_off")},
        at=_time(fields["at"]),
        budgets={it["name"]: it["period"] for it in fields["budgets"]},
        limit=None if fields["limit"] is None else _money(fields, "limit"),
    )


def _money(fields: Mapping[str, Any], name: str) -> Money:
    return Money.from_minor_units(fields[name], fields["currency"])


def _scaled(minor_units: int, minor_unit: Decimal) -> Any:
    """Multiplying would round to the precision of the user's decimal context."""
    return Decimal(f"{minor_units}e{minor_unit.adjusted()}")


def _time(unix_milliseconds: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=unix_milliseconds)
