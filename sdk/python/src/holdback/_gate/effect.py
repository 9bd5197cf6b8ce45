"""A function of the buyer's own that spends money, with a hold saved before each call."""

from typing import Any, Unpack

from holdback._gate.delegation import Delegation, open_delegation
from holdback._gate.recipe import Recipe, RecipeOptions, StepFunction
from holdback._gate.terms import Terms, written_terms
from holdback._host import Host
from holdback._json import compact
from holdback._money import MoneyLike


class GuardedFunction(Recipe):
    """What `Gate.effect` makes of a function. Call it in the function's place."""

    def __init__(
        self, host: Host, name: str, supplier: str, function: StepFunction, options: RecipeOptions
    ) -> None:
        super().__init__(name, supplier=supplier, **options)
        self._add("call", function)
        self._host = host
        self._supplier = supplier

    async def __call__(
        self, request: Any, /, *, hold: MoneyLike, **terms: Unpack[Terms]
    ) -> Delegation:
        """Holds the amount, and calls the function with `request`, which is JSON.

        It returns once the call has had an outcome, whatever that was. An exception from the
        function is logged, and leaves `view.task` as `in_doubt` while the order is looked for. If
        this raises a `HoldbackError`, nothing was held or called.
        """
        work = {
            "recipe": self.name,
            "request": compact(request),
            "terms": written_terms(hold, terms),
        }
        return await open_delegation(self._host, {"perform": work}, terms, self._supplier)
