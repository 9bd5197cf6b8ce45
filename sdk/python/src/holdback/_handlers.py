"""What a user's handlers and steps may raise or return, on either side."""

from holdback._money import Money, MoneyLike


class NotApplied(Exception):
    """Raise this from an effect when the downstream system definitely refused it.

    Any other exception shows nothing, so the effect stays in doubt.
    """


class Fee:
    """Says that an undo left a charge: `Fee("25.00 USD")`.

    A ledger's effect returns it from its undo, and a buyer's recipe from its `verify`.
    """

    def __init__(self, amount: MoneyLike) -> None:
        self.amount = Money(amount)
