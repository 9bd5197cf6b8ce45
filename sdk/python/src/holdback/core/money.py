"""Amounts as people write them, with ISO 4217's exponents."""

from typing import NamedTuple

from holdback._component import call


class Amount(NamedTuple):
    minor_units: int
    currency: str


def parse(text: str) -> Amount:
    """Reads "1250.00 USD". Text that could mean two amounts is refused with the reason."""
    return Amount(**call("money.parse", {"text": text}))


def format(amount: Amount) -> str:
    return str(call("money.format", {"amount": amount._asdict()}))
