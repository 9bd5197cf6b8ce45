"""The host's loop for delegations: save a step, perform its actions, feed the outcomes back."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from holdback import _telemetry
from holdback._clock import wait
from holdback._errors import (
    CorruptState,
    HoldbackError,
    InvalidInput,
    NotAllowed,
    TooLarge,
    describe,
)
from holdback._gate import drivers, http
from holdback._gate.book import Book, Event, chain
from holdback._gate.credentials import Credentials
from holdback._gate.drivers import Line, driver_for
from holdback._gate.keyring import Keyring
from holdback._gate.streams import Streams
from holdback._gate.waiters import Waiters
from holdback._gate.webhook import Webhook, token_for
from holdback._json import compact
from holdback._worker import CLAIM_MS, Worker, log
from holdback.core import Action, gate
from holdback.core.gate import Outcome, Step, View
from holdback.store import Row

if TYPE_CHECKING:
    from holdback._gate.supplier import Supplier

_T = TypeVar("_T")
Replied: TypeAlias = asyncio.Future[View | None]

ENDED = frozenset({"completed", "failed", "canceled", "rejected", "gone"})

_CLAIM_BATCH = 32
# Longer than any other exchange: some agents answer only when the work is done.
_SEND_SECONDS = 120.0
_STREAM_SECONDS = 3600.0
_RELOAD_SECONDS = 0.5


class Runtime:
    def __init__(
        self,
        book: Book,
        delegator: str,
        keyring: Keyring,
        webhook: Webhook | None,
        on_record: _telemetry.OnRecord | None,
    ) -> None:
        self.book = book
        self.clock = book.clock
        self.delegator = delegator
        self.keyring = keyring
        self.webhook = webhook
        self.http = http.Http()
        self.worker = Worker(book.clock, self._sweep)
        self.protocols = set(drivers.ALWAYS_SERVED)
        self.suppliers: dict[tuple[str, str], Supplier] = {}
        self._on_record = on_record
        self._waiters = Waiters()
        self._damaged: set[str] = set()
        self._sending: dict[str, asyncio.Event] = {}
        self._streams = Streams(self.worker)

    async def record(self, id: str, event: Event) -> Step:
        """`apply`, for a user's call: once begun, it goes on even if the caller is cancelled."""
        return await self.see_through(self.apply(id, event))

    async def see_through(self, work: Coroutine[Any, Any, _T]) -> _T:
        return await asyncio.shield(self.worker.spawn(work, finish=True))

    async def apply(self, id: str, event: Event, loaded: Row | None = None) -> Step:
        """Saves an event and starts what it makes due, with one commit for both."""

        def then_advance(state: str, now: int) -> Step:
            step = event(state, now)
            if step.wake_at is not None and step.wake_at <= now and self._serves(step.view):
                return chain(step, gate.advance(step.state, now))
            return step

        step = await self.book.apply(id, then_advance, loaded)
        await self.saved(step)
        return step

    async def saved(self, step: Step) -> None:
        view = step.view
        for action in step.actions:
            # Those two need a message, so whoever asked for them calls `send`.
            if action.kind not in ("send", "answer"):
                work = functools.partial(self._perform, view, action)
                self.worker.start((view.id, action.ticket), view.supplier, work)
        self.worker.nudge(step.wake_at)
        if view.task in ENDED or view.obligation == "closed":
            self._streams.end(view.id)
        if view.obligation == "closed" and step.wake_at is None and not step.actions:
            self.keyring.forget(view.id)
        try:
            await _telemetry.publish(step.records, self._on_record)
        finally:
            self._waiters.tell(step)

    def send(self, step: Step, request: str, credentials: Credentials | None = None) -> Replied:
        """Starts the step's `send` or `answer`. The future ends once its outcome is saved.

        It gives None if that did not happen here, which leaves the task in doubt for the worker.
        """
        id = step.view.id
        replied: Replied = asyncio.Future()
        sending = self._sending[id] = asyncio.Event()

        def over(_: object) -> None:
            sending.set()
            if self._sending.get(id) is sending:
                del self._sending[id]

        replied.add_done_callback(over)
        task = self.worker.spawn(self._send(step, request, credentials, replied), finish=True)
        task.add_done_callback(lambda _: None if replied.done() else replied.set_result(None))
        return replied

    async def observe_pushed(self, id: str, body: str) -> None:
        """A notification can overtake the send's reply, and its sender may be holding that up."""
        if sending := self._sending.get(id):
            self.worker.spawn(self._observe_after(sending, id, body), finish=True)
            return
        with contextlib.suppress(NotAllowed):  # No task is known yet. A poll will catch up.
            await self.record(id, lambda state, now: gate.observe(state, body, now))

    async def line(self, view: View, credentials: Credentials | None = None) -> Line:
        credentials = credentials or await self.keyring.find(view)
        supplier = self.suppliers.get((view.supplier, view.detail["endpoint"]))
        updates = supplier.updates if supplier else "poll"
        push = None
        if updates == "push" and self.webhook:
            push = {"url": self.webhook.url, "token": token_for(self.webhook, view.id)}
        return Line(view, credentials, self.http, updates == "stream", push)

    async def wait_for(
        self, id: str, is_done: Callable[[View], Awaitable[bool]], until: int | None
    ) -> tuple[bool, View]:
        """Waits for a view that `is_done`, or for `until`. Gives whether it is, and the view."""
        with self._waiters.watch(id) as waiter:
            while True:
                step = waiter.take()
                # A step may have been taken before the time ran out, so the last look is a new one.
                late = until is not None and self.clock.now() >= until
                if step and not late:
                    view, wake_at = step.view, step.wake_at
                else:
                    view, wake_at = await self._look(id)
                done = await is_done(view)
                if done or late:
                    return done, view
                if self.worker.is_running or not self._serves(view):
                    wake_at = None
                alarm = min((at for at in (wake_at, until) if at is not None), default=None)
                await wait(self.clock, waiter.changed, alarm, _RELOAD_SECONDS)

    async def _look(self, id: str) -> tuple[View, int | None]:
        """With no worker here, whoever waits for a delegation also moves it along."""
        row = await self.book.load(id)
        if self.worker.is_running:
            return gate.inspect(row["state"], self.clock.now()), None
        step = gate.advance(row["state"], self.clock.now())
        if (step.actions or step.records) and self._serves(step.view):
            step = await self.record(id, gate.advance)
        return step.view, step.wake_at

    def _serves(self, view: View) -> bool:
        if view.delegator != self.delegator or view.protocol not in self.protocols:
            return False
        return self.worker.is_running or self.keyring.is_connected(view)

    async def _sweep(self) -> int | None:
        now = self.clock.now()
        mine = {"delegator": self.delegator, "now": now}
        if limit := min(self.worker.room, _CLAIM_BATCH):
            claim = {
                "until": now + CLAIM_MS,
                "protocols": compact(sorted(self.protocols)),
                "busy": compact(self.worker.busy),
                "limit": limit,
            }
            rows = await self.book.db.write(("claim_due_delegations", mine | claim))
            if rows:
                await asyncio.wait([self.worker.spawn(self._advance(r), finish=True) for r in rows])
            if len(rows) == limit:
                return now
        upcoming = await self.book.db.read_one("next_delegation_wake", **mine)
        return upcoming["wake_at"] if upcoming else None

    async def _advance(self, row: Row) -> None:
        try:
            await self.apply(row["id"], gate.advance, row)
        except CorruptState as error:
            if row["id"] not in self._damaged:
                self._damaged.add(row["id"])
                log.error("delegation %r is damaged: %s", row["id"], error)
        except Exception as error:
            log.error("delegation %r cannot be advanced: %s", row["id"], error)

    async def _perform(self, view: View, action: Action) -> None:
        if action.kind == "resend":
            return await self._resend(view)
        with _span(view, action):
            try:
                async with asyncio.timeout(http.EXCHANGE_SECONDS):
                    outcome = await self._exchange(view, action)
            except Exception as error:
                outcome = Outcome(action.ticket, None, describe(error))
            await self._reply(view.id, outcome)

    async def _exchange(self, view: View, action: Action) -> Outcome:
        if action.request is None:
            return await driver_for(view.protocol).perform(await self.line(view), action)
        as_sender = action.request.credential in ("work", "client")
        credentials = await (self.keyring.find_sender if as_sender else self.keyring.find)(view)
        return await self.http.perform(action.ticket, action.request, credentials)

    async def _resend(self, view: View) -> None:
        payload = await self.book.db.read_one("load_payload", id=view.id)
        if payload is None or view.id in self._sending:
            return
        # If a reply or a revocation came first, there is nothing to send again.
        with contextlib.suppress(NotAllowed):
            step = await self.apply(view.id, gate.submit)
            await asyncio.shield(self.send(step, payload["request"]))

    async def _send(
        self,
        step: Step,
        request: str,
        credentials: Credentials | None,
        replied: Replied,
    ) -> None:
        view = step.view
        action = next(action for action in step.actions if action.kind in ("send", "answer"))
        self._streams.end(view.id)
        news = self._news(view, action, request, credentials)
        try:
            with _span(view, action):
                try:
                    async with asyncio.timeout(_SEND_SECONDS):
                        outcome = await anext(news)
                except Exception as error:
                    outcome = Outcome(action.ticket, None, describe(error))
                assert isinstance(outcome, Outcome)
                view = (await self._reply(view.id, outcome)).view
            replied.set_result(view)
            with self._streams.following(view.id):
                if view.task in ENDED or view.task_id is None:
                    self._streams.end(view.id)
                await self._follow(view.id, news)
        except Exception as error:
            log.error("the reply for delegation %r was not saved: %s", view.id, error)
        finally:
            await news.aclose()

    async def _news(
        self, view: View, action: Action, request: str, credentials: Credentials | None
    ) -> AsyncGenerator[Outcome | str, None]:
        credentials = credentials or await self.keyring.find_sender(view)
        driver, line = driver_for(view.protocol), await self.line(view, credentials)
        payload = view.task_id and await self.book.db.read_one("load_payload", id=view.id)
        stored = payload["result"] if payload else None
        async with contextlib.aclosing(driver.send(line, action, request, stored)) as news:
            async for item in news:
                yield item

    async def _follow(self, id: str, news: AsyncGenerator[Outcome | str, None]) -> None:
        """Observes the rest of a stream. Polling goes on beside it, and after it."""
        try:
            async with asyncio.timeout(_STREAM_SECONDS):
                async for body in news:
                    await self.record(id, functools.partial(_observe, str(body)))
        except Exception as error:
            log.info("the stream of delegation %r broke: %s", id, describe(error))

    async def _observe_after(self, sending: asyncio.Event, id: str, body: str) -> None:
        await sending.wait()
        try:
            await self.apply(id, functools.partial(_observe, body))
        except HoldbackError as error:
            log.info("a notification for delegation %r was dropped: %s", id, error)

    async def _reply(self, id: str, outcome: Outcome) -> Step:
        try:
            return await self.apply(id, lambda state, now: gate.reply(state, outcome, now))
        except (InvalidInput, TooLarge) as error:
            unread = Outcome(outcome.ticket, None, str(error))
        return await self.apply(id, lambda state, now: gate.reply(state, unread, now))


def _observe(body: str, state: str, now: int) -> Step:
    return gate.observe(state, body, now)


def _span(view: View, action: Action) -> contextlib.AbstractContextManager[object]:
    return _telemetry.span("action", id=view.id, supplier=view.supplier, action=action.kind)
