"""Each method is the async one, waited for, so the two cannot differ in what they take or do."""

import functools
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, Unpack

import holdback
from holdback._background import entered, wait_for
from holdback._credentials import CredentialSource
from holdback._gate.recipe import StepDecorators, StepFunction
from holdback._keys import KeySource, Signer
from holdback._store import StoreLike
from holdback._telemetry import OnRecord
from holdback.sync._callbacks import off_the_loop

_P = ParamSpec("_P")
_T = TypeVar("_T")
_Result = TypeVar("_Result")
_Async = TypeVar("_Async")
_Function = TypeVar("_Function", bound=StepFunction)


class _Handle(Generic[_Async]):
    _async: _Async

    @classmethod
    def _of(cls, inner: _Async) -> Self:
        handle = cls.__new__(cls)
        handle._async = inner
        return handle

    def __repr__(self) -> str:
        return repr(self._async)


def _unwrapped(value: Any) -> Any:
    return value._async if isinstance(value, _Handle) else value


def giving(
    function: Callable[Concatenate[Any, _P], Coroutine[Any, Any, _T]],
    wrap: Callable[[_T], _Result],
) -> Callable[Concatenate[Any, _P], _Result]:
    """The blocking twin of a function whose first argument is a handle."""

    @functools.wraps(function)
    def wait(*arguments: Any, **keywords: Any) -> _Result:
        keywords = {name: _unwrapped(value) for name, value in off_the_loop(keywords).items()}
        call: Callable[..., Coroutine[Any, Any, _T]] = function
        return wrap(wait_for(call(*map(_unwrapped, arguments), **keywords)))

    return wait


def _blocking(
    method: Callable[Concatenate[Any, _P], Coroutine[Any, Any, _T]],
) -> Callable[Concatenate[Any, _P], _T]:
    return giving(method, lambda result: result)


def _iterating(
    method: Callable[Concatenate[Any, _P], AsyncIterator[_T]], wrap: Callable[[_T], _Result]
) -> Callable[Concatenate[Any, _P], Iterator[_Result]]:
    @functools.wraps(method)
    def iterate(*arguments: Any, **keywords: Any) -> Iterator[_Result]:
        call: Callable[..., AsyncIterator[_T]] = method
        keywords = {name: _unwrapped(value) for name, value in keywords.items()}
        items = call(*map(_unwrapped, arguments), **keywords)

        async def following() -> _T | None:
            return await anext(items, None)

        while (item := wait_for(following())) is not None:
            yield wrap(item)

    return iterate


def _delegation(inner: holdback.Delegation) -> "Delegation":
    return Delegation._of(inner)


def _delegation_if_any(inner: holdback.Delegation | None) -> "Delegation | None":
    return None if inner is None else Delegation._of(inner)


def _delegations(inner: list[holdback.Delegation]) -> "list[Delegation]":
    return list(map(Delegation._of, inner))


class Return(_Handle[holdback.Return]):
    """A handle on a delegation's latest return. Rule on it, or retry it, through the delegation."""

    @property
    def view(self) -> holdback.ReturnView:
        """As the latest call on this handle or its delegation saw it."""
        return self._async.view

    refresh = _blocking(holdback.Return.refresh)
    settled = _blocking(holdback.Return.settled)


class Delegation(_Handle[holdback.Delegation]):
    """A handle. The delegation itself is in the store, and goes on without it."""

    @property
    def id(self) -> str:
        return self._async.id

    @property
    def view(self) -> holdback.View:
        """As this handle's latest call saw it. `refresh` reads it again."""
        return self._async.view

    @property
    def held(self) -> holdback.Money:
        """The view's `held`, as money."""
        return self._async.held

    @property
    def total(self) -> holdback.Money:
        """The view's `total`, as money."""
        return self._async.total

    refresh = _blocking(holdback.Delegation.refresh)
    result = _blocking(holdback.Delegation.result)
    stored_result = _blocking(holdback.Delegation.stored_result)
    settled = _blocking(holdback.Delegation.settled)
    denied = _blocking(holdback.Delegation.denied)
    approved = _blocking(holdback.Delegation.approved)
    answer = _blocking(holdback.Delegation.answer)
    raise_to = _blocking(holdback.Delegation.raise_to)
    follow_up = giving(holdback.Delegation.follow_up, _delegation)
    revoke = _blocking(holdback.Delegation.revoke)
    accept = _blocking(holdback.Delegation.accept)
    take_back = giving(holdback.Delegation.take_back, Return._of)
    approve = _blocking(holdback.Delegation.approve)
    deny = _blocking(holdback.Delegation.deny)
    correct = _blocking(holdback.Delegation.correct)
    acknowledge = _blocking(holdback.Delegation.acknowledge)
    present = _blocking(holdback.Delegation.present)
    rule = _blocking(holdback.Delegation.rule)
    retry = _blocking(holdback.Delegation.retry)
    rekey = _blocking(holdback.Delegation.rekey)
    explain = _blocking(holdback.Delegation.explain)
    records = _blocking(holdback.Delegation.records)
    timeline = _blocking(holdback.Delegation.timeline)


class Supplier(_Handle[holdback.Supplier]):
    """Made by `Gate.connect`."""

    @property
    def name(self) -> str:
        return self._async.name

    @property
    def endpoint(self) -> str:
        return self._async.endpoint

    @property
    def cooperative(self) -> bool:
        return self._async.cooperative

    @property
    def updates(self) -> str:
        return self._async.updates

    delegate = giving(holdback.Supplier.delegate, _delegation)


class GuardedFunction(_Handle[holdback.GuardedFunction], StepDecorators):
    """What `Gate.effect` makes of a function. Call it in the function's place."""

    @property
    def name(self) -> str:
        return self._async.name

    __call__ = giving(holdback.GuardedFunction.__call__, _delegation)

    def _add(self, name: str, function: _Function) -> _Function:
        return self._async._add(name, function)


class Gate(_Handle[holdback.Gate]):
    """Holds money for delegated work until the work is paid for, or shown to be undone.

    It takes what `holdback.Gate` takes, and starts nothing until it is used.
    """

    def __init__(
        self,
        store: StoreLike,
        *,
        delegator: str,
        oversight: KeySource | Signer | None = None,
        credentials: CredentialSource | None = None,
        webhook: holdback.Webhook | None = None,
        clock: holdback.Clock | None = None,
        on_record: OnRecord | None = None,
        recipes: Iterable[holdback.Recipe] = (),
        require_budget: bool = False,
    ) -> None:
        self._async = holdback.Gate(
            store,
            delegator=delegator,
            oversight=oversight,
            webhook=webhook,
            clock=clock,
            recipes=recipes,
            require_budget=require_budget,
            **off_the_loop({"credentials": credentials, "on_record": on_record}),
        )

    set_budget = _blocking(holdback.Gate.set_budget)
    budget = _blocking(holdback.Gate.budget)
    freeze = _blocking(holdback.Gate.freeze)
    unfreeze = _blocking(holdback.Gate.unfreeze)
    declare_unit = _blocking(holdback.Gate.declare_unit)
    journal = _iterating(holdback.Gate.journal, lambda entry: entry)
    connect = giving(holdback.Gate.connect, Supplier._of)
    get = giving(holdback.Gate.get, _delegation_if_any)
    find = giving(holdback.Gate.find, _delegation_if_any)
    holds = giving(holdback.Gate.holds, _delegations)
    delegations = _iterating(holdback.Gate.delegations, _delegation)
    revoke_identity = _blocking(holdback.Gate.revoke_identity)
    receive_push = _blocking(holdback.Gate.receive_push)
    run_due = _blocking(holdback.Gate.run_due)
    close = _blocking(holdback.Gate.close)

    def effect(
        self, name: str, *, supplier: str, **options: Unpack[holdback.RecipeOptions]
    ) -> Callable[[StepFunction], GuardedFunction]:
        """Guards a function that places an order. A blocking step runs in a thread of its own."""
        declare = self._async.effect(name, supplier=supplier, **options)
        return lambda function: GuardedFunction._of(declare(function))

    def running(self) -> AbstractContextManager[None]:
        """Runs the worker in this process, and not in its forks. Leaving closes the gate."""
        return entered(self._async.running())
