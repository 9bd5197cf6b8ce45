"""Recipes: the user's own ways to find an order, undo it and read it back."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias, TypedDict, TypeVar, Unpack

from holdback._clock import Duration, milliseconds
from holdback._errors import InvalidInput
from holdback._gate.terms import check_keywords

StepFunction: TypeAlias = Callable[..., Any]
_Function = TypeVar("_Function", bound=StepFunction)

_DURATIONS = ("lease", "lag", "key_lasts")
_KEYWORDS = ("key", "request", "task_id", "result")


class RecipeOptions(TypedDict, total=False):
    """What `Recipe` and `Gate.effect` both take. Each step is also a decorator."""

    lease: Duration | None
    """The longest that an order can take to land and to show in `find`."""
    lag: Duration | None
    """The longest that an order which has landed can take to show in `find`."""
    key_lasts: Duration | None
    """For how long the supplier answers a repeat of the key with the first order."""
    repeatable: bool
    """An undo that may have started can be made again."""
    find: StepFunction | None
    undo: StepFunction | None
    verify: StepFunction | None
    fence: StepFunction | None
    ref: StepFunction | None
    done: StepFunction | None
    refused: StepFunction | None
    price: StepFunction | None
    fee: StepFunction | None


class Step(NamedTuple):
    function: StepFunction
    keywords: tuple[str, ...]
    """Those that its signature names."""


class StepDecorators:
    """A step is async or blocking, and takes one argument, which is plain JSON.

    By keyword it also gets whichever of `key`, `request`, `task_id` and `result` it names.
    """

    def find(self, step: _Function) -> _Function:
        """Of the request: returns a list of the orders that were made under `key`."""
        return self._add("find", step)

    def undo(self, step: _Function) -> _Function:
        """Of an order: takes it back. Its `key` is the undo's own, and the same on every try."""
        return self._add("undo", step)

    def verify(self, step: _Function) -> _Function:
        """Of an order: reads it afresh, and returns True or a `Fee` if it no longer stands."""
        return self._add("verify", step)

    def fence(self, step: _Function) -> _Function:
        """Of the request: makes the supplier refuse `key` from now on. Returns None or True."""
        return self._add("fence", step)

    def ref(self, step: _Function) -> _Function:
        """Of an order: returns its reference, as text or an int. By default that is its `id`."""
        return self._add("ref", step)

    def done(self, step: _Function) -> _Function:
        """Of an order: returns whether it has gone through. By default it has."""
        return self._add("done", step)

    def refused(self, step: _Function) -> _Function:
        """Of an answer: returns whether it says that the call definitely had no effect."""
        return self._add("refused", step)

    def price(self, step: _Function) -> _Function:
        """Of an order: returns what it cost, as money. By default that is the whole hold."""
        return self._add("price", step)

    def fee(self, step: _Function) -> _Function:
        """Of an order that is undone: returns what the supplier kept, as money, or None."""
        return self._add("fee", step)

    def _add(self, name: str, function: _Function) -> _Function:
        raise NotImplementedError


class Recipe(StepDecorators):
    """Closes holds with an A2A agent or an MCP server that signs no receipts.

    A delegation keeps only the recipe's `name`, so a corrected recipe mends the holds that are
    open. `key` says where the key goes: an argument of the tool, or a dotted path to one, or a
    member of an A2A message's metadata. With `supplier`, a hold that went to another is escalated.
    """

    def __init__(
        self,
        name: str,
        *,
        supplier: str | None = None,
        key: str | None = None,
        **options: Unpack[RecipeOptions],
    ) -> None:
        check_keywords(options, RecipeOptions.__optional_keys__)
        # The engine could not read a configuration with one of these in it, for any command.
        for what, value, kind in (
            ("name", name, str),
            ("supplier", supplier, str | None),
            ("key", key, str | None),
            ("repeatable", options.get("repeatable", False), bool),
        ):
            if not isinstance(value, kind):
                raise InvalidInput(f"a recipe's {what} cannot be {value!r}")
        self.name = name
        self._steps: dict[str, Step] = {}
        # The engine's `Recipe`. A gate's configuration holds this very dict, and so sees a step
        # that is added later.
        self._declared: dict[str, Any] = {"supplier": supplier, "key": key}
        given: Mapping[str, Any] = options
        for option, value in given.items():
            if option in _DURATIONS:
                self._declared[option] = milliseconds(value)
                if not 0 <= (self._declared[option] or 0) < 1 << 53:
                    raise InvalidInput(f"a recipe's {option} cannot be {value!r}")
            elif option == "repeatable":
                self._declared[option] = value
            elif value is not None:
                self._add(option, value)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}>"

    def _add(self, name: str, function: _Function) -> _Function:
        self._steps[name] = Step(function, _keywords_of(function, f"the {name} of {self.name!r}"))
        self._declared["steps"] = list(self._steps)
        return function


def _keywords_of(function: StepFunction, what: str) -> tuple[str, ...]:
    """A wrong signature would otherwise show only on the day of the first undo."""
    if not callable(function):
        raise TypeError(f"{what} must be a function, not {type(function).__name__}")
    try:
        signature = inspect.signature(function)
    except ValueError:
        # Some built-ins, such as `str`, do not tell theirs.
        return ()
    # The first parameter is the step's argument, even if it is called `request` or `result`.
    keywords = tuple(name for name in list(signature.parameters)[1:] if name in _KEYWORDS)
    try:
        signature.bind(None, **dict.fromkeys(keywords))
    except TypeError as error:
        raise TypeError(
            f"{what} must take one argument, and may name any of {', '.join(_KEYWORDS)}: {error}"
        ) from None
    return keywords
