"""An exact amount of one currency."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Self, TypeAlias

from holdback._errors import InvalidInput
from holdback.core import money

# Written out in full, Decimal("1e999999999") would take a gigabyte.
_MOST_PLACES = 100


@dataclass(frozen=True, slots=True, init=False, repr=False)
class Money:
    """`Money("1250.00 USD")`, or `Money(Decimal("1250.00"), "USD")`.

    It has no store to ask, so a store's own unit comes with its decimals: `Money("1.5 USDC/6")`.
    """

    minor_units: int
    currency: str

    def __init__(self, amount: "MoneyLike | Decimal", currency: str | None = None) -> None:
        self._set(money.parse(spell(amount, currency)))

    @classmethod
    def from_minor_units(cls, minor_units: int, currency: str) -> Self:
        """As amounts stand in a view: `from_minor_units(125000, "USD")` is 1250.00 USD."""
        if type(minor_units) is not int:
            raise InvalidInput(f"minor units are an int, not a {type(minor_units).__name__}")
        made = cls.__new__(cls)
        made._set(money.Amount(minor_units, currency))
        return made

    @property
    def amount(self) -> Decimal:
        return Decimal(str(self).split()[0])

    def __str__(self) -> str:
        return money.format(money.Amount(self.minor_units, self.currency))

    def __repr__(self) -> str:
        return f"Money({spell(self)!r})"

    def _set(self, amount: money.Amount) -> None:
        object.__setattr__(self, "minor_units", amount.minor_units)
        object.__setattr__(self, "currency", amount.currency)


MoneyLike: TypeAlias = Money | str | tuple[Decimal, str]


def spell_if_any(amount: MoneyLike | None) -> str | None:
    return None if amount is None else spell(amount)


def spell(amount: object, currency: str | None = None) -> str:
    """As text for the engine, which alone knows the store's units."""
    match amount, currency:
        case str(), None:
            return str(amount)
        case Money() as exact, None:
            return f"{exact.amount:f} {exact.currency}"
        case (number, str(code)), None:
            return spell(number, code)
        case str(text), str():
            return f"{text} {currency}"
        case Decimal() as number, str():
            if abs(number.adjusted()) > _MOST_PLACES:
                raise InvalidInput(f"{number:.3e} is out of range for an amount")
            # A Decimal(19, 4) column pads with zeros, which say nothing of the amount.
            whole, _, fraction = f"{number:f}".partition(".")
            return f"{whole}.{fraction.rstrip('0')}".rstrip(".") + f" {currency}"
        case Decimal(), None:
            raise InvalidInput('a Decimal needs its currency, as in Money(amount, "USD")')
        case float(), _:
            raise InvalidInput('a float cannot hold money exactly: write "1250.00 USD"')
        case int(), _:
            raise InvalidInput('an int could be whole or minor units: write "1250.00 USD"')
    raise InvalidInput('write money as "1250.00 USD", or as a Decimal with its currency')
