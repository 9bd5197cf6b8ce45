"""The ledger's states in the store: load one, call the component, save the step."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine, Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias, TypeVar

from holdback._clock import Clock
from holdback._errors import NotAllowed
from holdback._keys import Signer
from holdback._store import Database, Write
from holdback._telemetry import OnRecord, publish
from holdback._worker import log
from holdback.core import Action
from holdback.core import ledger as core
from holdback.core.ledger import Home, Step, View
from holdback.store import NoRow

_T = TypeVar("_T")

_GRACE_SECONDS = 5.0

Event: TypeAlias = Callable[[str, Home, int], Step]
"""A call of the component, given the state, its home and the time."""
Opening: TypeAlias = Callable[[str | None, Home, int], Step]
"""An event that may find no state, and make one."""
Extra: TypeAlias = Callable[[Step], Iterable[Write]]
"""What else to write in the step's transaction."""


class Address(NamedTuple):
    delegator: str
    id: str


class Saved(NamedTuple):
    step: Step
    due: list[Action]
    """What the step made due at once. It is handed out, so the caller has to perform it."""
    wake_at: int | None


class Book:
    def __init__(
        self, db: Database, clock: Clock, issuer: str, signer: Signer, on_record: OnRecord | None
    ) -> None:
        self.db = db
        self.clock = clock
        self.issuer = issuer
        self.signer = signer
        self._on_record = on_record
        self._watchers: dict[Address, set[asyncio.Event]] = {}
        self._detached: set[asyncio.Task[Any]] = set()

    async def home(self) -> Home:
        while (row := await self.db.read_one("read_home")) is None:
            await self.db.write(("init_home", {"ledger": core.mint_id()}))
        return Home(row["ledger"], row["purged_through"])

    async def owner_of(self, task_id: str) -> Address | None:
        row = await self.db.read_one("find_ledger_by_task", task_id=task_id)
        return None if row is None else Address(row["delegator"], row["id"])

    async def is_fenced(self, address: Address) -> bool:
        row = await self.db.read_one("is_fenced", **address._asdict())
        return row is not None and bool(row["fenced"])

    async def view(self, address: Address) -> View:
        home, _, state = await self._load(address)
        return core.inspect(_existing(state), home, self.clock.now())

    async def effect(self, address: Address, key: str) -> tuple[str, str | None]:
        """An effect's arguments and, if its commit was reported, its result."""
        (row,) = await self.db.read("load_effect", effect_key=key, **address._asdict())
        return row["arguments"], row["result"]

    async def apply(self, address: Address, event: Opening, extra: Extra | None = None) -> Saved:
        """Saves the event together with whatever it makes due, repeating it after a lost race."""
        while True:
            home, revision, state = await self._load(address)
            now = self.clock.now()
            first = last = event(state, home, now)
            records, due = first.records, []
            if first.wake_at is not None and first.wake_at <= now:
                last = self.advance(first.state, home, now)
                records, due = records + last.records, last.actions
            where = address._asdict()
            try:
                await self.db.write(
                    state_write(last, revision, now),
                    *(extra(first) if extra else ()),
                    *(("insert_ledger_record", where | record._asdict()) for record in records),
                )
            except NoRow:
                continue
            for changed in self._watchers.get(address, ()):
                changed.set()
            if any(record.event == "late_commit" for record in records):
                log.error("an effect of %r landed after its undo began; undoing it again", address)
            await publish(records, self._on_record)
            return Saved(first._replace(view=last.view), due, last.wake_at)

    def advance(self, state: str | None, home: Home, now: int) -> Step:
        return core.advance(_existing(state), home, self.issuer, self.signer.public_jwk, now)

    @contextlib.contextmanager
    def watch(self, address: Address) -> Iterator[asyncio.Event]:
        """An event that is set whenever this process saves the state."""
        changed = asyncio.Event()
        self._watchers.setdefault(address, set()).add(changed)
        try:
            yield changed
        finally:
            self._watchers[address].discard(changed)
            if not self._watchers[address]:
                del self._watchers[address]

    async def finish(self, work: Coroutine[Any, Any, _T]) -> _T:
        """Runs `work` to its end, even if the caller is cancelled."""
        task = asyncio.create_task(work)
        self._detached.add(task)
        task.add_done_callback(self._forget)
        # Unlike asyncio.shield, this does not log a refusal that nobody is waiting for any more.
        await asyncio.wait([task])
        return task.result()

    async def wind_down(self) -> None:
        """Waits a while for what `finish` is still running, and cancels the rest."""
        if self._detached:
            _, unfinished = await asyncio.wait(self._detached, timeout=_GRACE_SECONDS)
            for task in unfinished:
                task.cancel()

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._detached.discard(task)
        if not task.cancelled():
            task.exception()

    async def _load(self, address: Address) -> tuple[Home, int | None, str | None]:
        while (row := await self.db.read_one("load_ledger", **address._asdict())) is None:
            await self.home()
        return Home(row["ledger"], row["purged_through"]), row["revision"], row["state"]


def on_existing(event: Event) -> Opening:
    return lambda state, home, now: event(_existing(state), home, now)


def _existing(state: str | None) -> str:
    if state is None:
        raise NotAllowed("the ledger no longer holds this work: its state was purged")
    return state


def state_write(step: Step, revision: int | None, now: int) -> Write:
    view = step.view
    columns = {
        "delegator": view.delegator,
        "id": view.id,
        "revision": revision,
        "state": step.state,
        "task_id": view.task_id,
        "phase": view.phase,
        "fenced": int(view.fenced),
        "finished": int(view.finished),
        "attention": int(view.attention),
        "opened_at": view.opened_at,
        "now": now,
        "last_error": view.last_error,
        "wake_at": step.wake_at,
    }
    return "insert_ledger" if revision is None else "update_ledger", columns
