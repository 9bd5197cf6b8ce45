"""The supplier's face of the package."""

import contextlib
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar, overload

from holdback._clock import Clock, Duration, milliseconds
from holdback._errors import InvalidInput, NotAllowed
from holdback._gate.gate import Gate
from holdback._host import Actions, Host
from holdback._json import compact, document, parse
from holdback._keys import KeySource, Signer, jwks_text, load_jwks
from holdback._ledger.effect import Effect
from holdback._ledger.onward import Onward
from holdback._ledger.work import Work
from holdback._store import StoreLike
from holdback._telemetry import OnRecord, log

if TYPE_CHECKING:
    from a2a.plugins import PluginManager
    from a2a.server.agent_execution import AgentExecutor
    from a2a.server.cluster import VersionedTaskStore
    from a2a.server.tasks import TaskStore
    from a2a.types import AgentCard
    from a2a.types import Message as A2AMessage

_Result = TypeVar("_Result")

_ONWARD = "delegation"
"""The kind of the effect that `onward` declares."""

DelegatorOf: TypeAlias = Callable[[Any], str | Awaitable[str | None] | None]
Envelope: TypeAlias = Mapping[str, Any]
"""The extension's value in a delegator's message."""


class Unavailable(Exception):
    """All that a caller is told when the ledger fails."""


class _Declare(Protocol):
    @overload
    def __call__(self, handler: Callable[..., Awaitable[_Result]], /) -> Effect[_Result]: ...

    @overload
    def __call__(self, handler: Callable[..., _Result], /) -> Effect[_Result]: ...


class Ledger:
    """Records what a supplier does for each delegation, undoes it when asked, and signs for that.

    Replicas share one `store`: a file's path, a postgresql:// URL, or one of `holdback.store`.

    `delegator_of` maps the server's call context to the delegator that the caller speaks for, or
    to None to refuse. The default is the authenticated user's name. With `trust_message`, a caller
    who would be refused is taken at its word, so anyone who can reach the server can undo any work
    whose id they know.

    `retired_keys` are earlier signing keys, which the card goes on showing. `answer_within` is how
    long a cancel or compensate waits for the receipt before it answers "pending".
    """

    def __init__(
        self,
        store: StoreLike,
        *,
        issuer: str,
        signer: Signer,
        delegator_of: DelegatorOf | None = None,
        trust_message: bool = False,
        retired_keys: KeySource | None = None,
        answer_within: Duration = 2,
        clock: Clock | None = None,
        on_record: OnRecord | None = None,
    ) -> None:
        self._config = {
            "issuer": issuer,
            "key": compact(load_jwks(signer)["keys"][0]),
            "retired_keys": jwks_text(retired_keys),
            "trust_message": trust_message,
            "answer_within": milliseconds(answer_within),
        }
        self._host = Host(
            store,
            {"ledger": self._config},
            clock=clock,
            on_record=on_record,
            signer=signer,
            actions={"handler": self._run_handler, "on_gate": self._run_on_gate},
            # An effect that is cut off stays in doubt for the rest of its lease.
            grace=5,
        )
        self._delegator_of = delegator_of
        self._effects: dict[str, Effect[Any]] = {}
        self._onward: Onward | None = None

    def effect(self, kind: str, *, lease: Duration, idempotent: bool = False) -> _Declare:
        """Declares `handler(value, *, key)`, async or blocking, as an effect.

        `lease` is the longest that one attempt can be in flight, downstream queues included. Pass
        `key` downstream, so that the undo can find the effect. Say `idempotent` if the downstream
        system applies a key only once: a failed attempt may then be repeated at once.
        """

        def declare(handler: Callable[..., Any], /) -> Effect[Any]:
            self._check_is_new(kind)
            self._effects[kind] = Effect(self._host, kind, milliseconds(lease), idempotent, handler)
            return self._effects[kind]

        return declare

    def onward(self, gate: Gate, *, accept_after: Duration = 3600) -> Onward:
        """Declares the effect of delegating further through `gate`. Run both workers.

        A child stays held until its parent has stood completed for `accept_after`. It is then
        paid for, and a later request to undo the parent returns it.
        """
        self._check_is_new(_ONWARD)
        self._config["accept_after"] = milliseconds(accept_after)
        self._onward = Onward(self._host, gate._host)
        return self._onward

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Runs the worker, which retries undos and resumes whatever a crash left owed.

        Leaving closes the ledger.
        """
        async with self._host.running():
            await self._host.open()
            yield

    async def run_due(self) -> int | None:
        """One pass of the worker, for cron: does what is due, and waits for the outcomes.

        Gives the time at which more is due, in Unix milliseconds, or None if nothing is owed.
        """
        return await self._host.run_due()

    async def close(self) -> None:
        """Gives effects in flight a moment to report, and closes the ledger's connections.

        What is still owed stays in the store, and the ledger can be used again.
        """
        await self._host.close()

    # On an a2a-sdk server.

    def wrap(self, executor: "AgentExecutor") -> "AgentExecutor":
        """The executor to give to the request handler, together with `plugins`."""
        from holdback._ledger.a2a_executor import LedgerExecutor

        return LedgerExecutor(self, executor)

    def plugins(
        self,
        tasks: "TaskStore | VersionedTaskStore",
        *,
        skill_of: "Callable[[A2AMessage], str | None] | None" = None,
    ) -> "PluginManager":
        """The request handler's `plugins`. `tasks` is the handler's own task store.

        A message names no skill. `skill_of` says whose scopes a caller needs in order to be asked
        for more input: by default those of the card's only skill, if it has just one.
        """
        from a2a.plugins import sequential

        from holdback._ledger.a2a_plugin import LedgerPlugin

        return sequential(LedgerPlugin(self, tasks, skill_of))

    async def advertise(
        self, card: "AgentCard", *, scopes: Mapping[str, Sequence[str]] | None = None
    ) -> "AgentCard":
        """A copy of the card that declares the extension.

        `scopes` says what the server demands for each operation, as in `{"cancel": ["orders"]}`.
        """
        from holdback._ledger.a2a_wire import declaring

        return declaring(card, await self.extension(scopes=scopes))

    # On any other control plane.

    async def extension(
        self, *, scopes: Mapping[str, Sequence[str]] | None = None
    ) -> dict[str, Any]:
        """The extension's entry. Its `params` hold the issuer, the keys and the store's id."""
        return parse((await self._run("advertise", scopes=scopes and dict(scopes)))["entry"])

    async def speaks_for(self, context: Any, *, user: str | None, claimed: object = None) -> str:
        """The delegator behind a call. Raises `NotAllowed` if there is none.

        `user` is the authenticated name, if any, and `claimed` the delegator in the message.
        """
        caller = await self._caller(context, user)
        claimed = claimed if isinstance(claimed, str) else None
        return str((await self._run("identify", caller=caller, claimed=claimed))["delegator"])

    async def admit(
        self, envelope: Envelope | None, *, delegator: str, task_id: str | None
    ) -> Work:
        """Takes work for the task `task_id`. Act on the result's `decision`.

        With no envelope, the message belongs to the work that owns the task, or else is new work
        that was sent without the extension. Work that is answered at once has no task id.
        """
        return await self._admit({"delegator": delegator, "envelope": document(envelope)}, task_id)

    async def compensate(self, envelope: Envelope, *, delegator: str) -> dict[str, Any]:
        """Takes a request for compensation. Gives the receipt, or says that it is pending."""
        reply = await self._run("compensate", delegator=delegator, envelope=document(envelope))
        return parse(reply["answer"])

    async def work_of(self, task_id: str) -> Work | None:
        """The work that owns a task. Check its `delegator` before acting for a caller."""
        found = (await self._run("work_of", task_id=task_id))["found"]
        return Work(self._host, found) if found else None

    # For the modules that are named for a protocol.

    async def _run(self, command: str, /, **arguments: object) -> dict[str, Any]:
        return await self._host.run({"supplier": {command: arguments}})

    async def _caller(self, context: Any, user: str | None) -> str | None:
        try:
            found = self._delegator_of(context) if self._delegator_of else user
            return (await found if inspect.isawaitable(found) else found) or None
        except NotAllowed:
            # Under `trust_message` a stranger is let in, and this caller was refused outright.
            if self._config["trust_message"]:
                raise
            return None

    async def _receive(self, caller: str | None, request: Mapping[str, Any]) -> dict[str, Any]:
        """The engine's `Inbound`: what to do with a request."""
        try:
            return await self._run("receive", caller=caller, request=request)
        except Exception as error:
            # The fault is the supplier's own, and its cause is none of the caller's business.
            log.error("a request could not be decided: %r", error)
            raise Unavailable("The ledger is unavailable.") from None

    async def _admit(self, inbound: Mapping[str, Any], task_id: str | None) -> Work:
        """Admits the `work` of an `Inbound`."""
        work = {name: inbound[name] for name in ("delegator", "envelope")}
        return Work(self._host, await self._run("admit", task_id=task_id, **work))

    def _check_is_new(self, kind: str) -> None:
        if kind in self._effects or (kind == _ONWARD and self._onward):
            raise InvalidInput(f"the ledger already has an effect of the kind {kind!r}")

    async def _run_handler(self, actions: Actions, call: dict[str, Any]) -> dict[str, Any]:
        effect = self._effects.get(call["kind"])
        return await effect._perform(actions, call) if effect else {"handled": {"undeclared": {}}}

    async def _run_on_gate(self, actions: Actions, call: dict[str, Any]) -> dict[str, Any]:
        if self._onward is None:
            raise InvalidInput("this process declares no chain: see Ledger.onward")
        return await self._onward._perform(actions, call)
