"""The supplier's face of the package."""

import contextlib
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar, overload

from holdback._clock import Clock, Duration, SystemClock, milliseconds, seconds
from holdback._errors import InvalidInput, NotAllowed
from holdback._gate.gate import Gate
from holdback._json import compact
from holdback._keys import KeySource, Signer, load_jwks
from holdback._ledger.book import Address, Book
from holdback._ledger.effect import Effect
from holdback._ledger.onward import Onward
from holdback._ledger.upkeep import Upkeep
from holdback._ledger.work import Work
from holdback._store import Database, StoreLike
from holdback._telemetry import OnRecord
from holdback.core import ledger as core
from holdback.core.ledger import Message

if TYPE_CHECKING:
    from a2a.plugins import PluginManager
    from a2a.server.agent_execution import AgentExecutor
    from a2a.server.cluster import VersionedTaskStore
    from a2a.server.tasks import TaskStore
    from a2a.types import AgentCard
    from a2a.types import Message as A2AMessage

_Result = TypeVar("_Result")

DelegatorOf: TypeAlias = Callable[[Any], str | Awaitable[str | None] | None]
Envelope: TypeAlias = Mapping[str, Any]
"""The extension's value in a delegator's message."""


class _Declare(Protocol):
    @overload
    def __call__(self, handler: Callable[..., Awaitable[_Result]], /) -> Effect[_Result]: ...

    @overload
    def __call__(self, handler: Callable[..., _Result], /) -> Effect[_Result]: ...


class Ledger:
    """Records what a supplier does for each delegation, undoes it when asked, and signs for that.

    Replicas share one `store`: a file's path, a postgresql:// URL or a `Store`.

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
        retired = [] if retired_keys is None else load_jwks(retired_keys)["keys"]
        self._keys = {"keys": load_jwks(signer.public_jwk)["keys"] + retired}
        self._delegator_of = delegator_of
        self._trust_message = trust_message
        self._answer_within = seconds(answer_within)
        self._book = Book(Database(store), clock or SystemClock(), issuer, signer, on_record)
        self._upkeep = Upkeep(self._book)

    def effect(self, kind: str, *, lease: Duration, idempotent: bool = False) -> _Declare:
        """Declares `handler(value, *, key)`, async or blocking, as an effect.

        `lease` is the longest that one attempt can be in flight, downstream queues included. Pass
        `key` downstream, so that the undo can find the effect. Say `idempotent` if the downstream
        system applies a key only once: a failed attempt may then be repeated at once.
        """

        def declare(handler: Callable[..., Any], /) -> Effect[Any]:
            return Effect(self._upkeep, kind, milliseconds(lease), idempotent, handler)

        return declare

    def onward(self, gate: Gate, *, accept_after: Duration = 3600) -> Onward:
        """Declares the effect of delegating further through `gate`. Run both workers.

        A child can be undone until its parent has stood completed for `accept_after`. It is then
        paid for, and a later request to undo the parent gets a `partial` receipt.
        """
        return Onward(self._upkeep, gate, milliseconds(accept_after))

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Runs the worker, which retries undos and resumes whatever a crash left owed.

        Leaving closes the ledger.
        """
        try:
            await self._book.home()
            async with self._upkeep.worker.running():
                yield
        finally:
            await self.close()

    async def close(self) -> None:
        """Gives effects in flight a moment to report, and closes the ledger's connections.

        What is still owed stays in the store, and the ledger can be used again.
        """
        if not self._upkeep.worker.is_running:
            await self._book.wind_down()
            await self._upkeep.worker.stop()
            await self._book.db.close()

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

        return sequential(LedgerPlugin(self, tasks, skill_of, self._book.clock))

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
        options = {"scopes": None if scopes is None else dict(scopes)}
        return core.advertise(await self._book.home(), self._book.issuer, self._keys, options)

    async def speaks_for(self, context: Any, *, user: str | None, claimed: object = None) -> str:
        """The delegator behind a call. Raises `NotAllowed` if there is none.

        `user` is the authenticated name, if any, and `claimed` the delegator in the message.
        """
        found = self._delegator_of(context) if self._delegator_of else user
        if delegator := await found if inspect.isawaitable(found) else found:
            return delegator
        if self._trust_message:
            return claimed if isinstance(claimed, str) else "anonymous"
        raise NotAllowed(
            "the supplier does not know which delegator this caller speaks for: authenticate, or "
            "have the supplier set delegator_of or trust_message on its ledger"
        )

    async def admit(
        self, envelope: Envelope | None, *, delegator: str, task_id: str | None
    ) -> Work:
        """Takes work for the task `task_id`. Act on the result's `decision`.

        With no envelope, the message belongs to the work that owns the task, or else is new work
        that was sent without the extension. Work that is answered at once has no task id.
        """
        message = Message(delegator, None if envelope is None else compact(envelope), task_id)
        address = await self._book.owner_of(task_id) if envelope is None and task_id else None
        if address is None:
            address = _locate(message, compensate=False)
        elif address.delegator != delegator:
            raise NotAllowed("the task belongs to another delegator")
        step = await self._upkeep.record(
            address, lambda state, home, now: core.admit(state, home, message, now)
        )
        return Work(self._upkeep, step.view, step.decision, self._answer_within)

    async def compensate(self, envelope: Envelope, *, delegator: str) -> dict[str, Any]:
        """Takes a request for compensation. Gives the receipt, or says that it is pending."""
        message = Message(delegator, compact(envelope))
        step = await self._upkeep.record(
            _locate(message, compensate=True),
            lambda state, home, now: core.fence(state, home, message, now),
        )
        answer = await Work(self._upkeep, step.view, "resume", self._answer_within).answer()
        assert answer is not None, "compensation always raises the fence"
        return answer

    async def work_of(self, task_id: str) -> Work | None:
        """The work that owns a task. Check its `delegator` before acting for a caller."""
        if (address := await self._book.owner_of(task_id)) is None:
            return None
        return Work(self._upkeep, await self._book.view(address), "resume", self._answer_within)


def _locate(message: Message, *, compensate: bool) -> Address:
    found = core.locate(message)
    if found.compensate != compensate:
        asked = "asks for compensation, not work" if found.compensate else "is work to be done"
        raise InvalidInput(f"the message {asked}")
    return Address(message.delegator, found.id)
