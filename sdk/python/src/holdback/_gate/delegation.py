"""One piece of delegated work, and the hold that goes with it."""

import asyncio
import contextlib
import json
from typing import TYPE_CHECKING, Any, Literal, Unpack

from holdback._clock import Duration, milliseconds
from holdback._errors import HoldbackError, NotAllowed, describe
from holdback._gate import http
from holdback._gate.book import Event
from holdback._gate.drivers import driver_for
from holdback._gate.runtime import ENDED, Replied, Runtime
from holdback._keys import KeySource, Signer, load_jwks, sign_jws
from holdback._money import Money, MoneyLike, minor_units
from holdback.core import AuditRecord, gate, timeline
from holdback.core.gate import View

if TYPE_CHECKING:
    from holdback._gate.supplier import Supplier
    from holdback._gate.terms import Terms


class Delegation:
    """A handle. The delegation itself is in the store, and goes on without it."""

    def __init__(self, runtime: Runtime, view: View, supplier: "Supplier | None" = None) -> None:
        self._runtime = runtime
        self._view = view
        self._supplier = supplier
        self._answered: object = None

    @property
    def id(self) -> str:
        return self._view.id

    @property
    def view(self) -> View:
        """As this handle's latest call saw it. `refresh` reads it again."""
        return self._view

    @property
    def held(self) -> Money:
        """The view's `held`, as money."""
        return Money.from_minor_units(self._view.held, self._view.currency)

    async def refresh(self) -> View:
        self._view = gate.inspect(await self._state(), self._now())
        return self._view

    async def result(self, timeout: Duration | None = None) -> Any:
        """Waits until the task ends or asks for input, and gives it with its artifacts.

        For A2A that is a `Task`, or the `Message` that came instead of one. A canceled task is a
        result like any other. It is None if the supplier never showed a readable task. A timeout
        raises `TimeoutError`, and the work goes on.
        """
        done, view = await self._runtime.wait_for(self.id, self._has_result, self._in(timeout))
        self._view = view
        if not done:
            raise TimeoutError(f"the task of delegation {self.id} is still {view.task}")
        driver = driver_for(view.protocol)
        result = await self._decoded_result()
        if driver.is_current(view, result):
            return result
        return driver.decode(view, await self._fetch())

    async def stored_result(self) -> Any:
        """The latest whole task or answer that was saved, as the peer's own JSON, or None."""
        return json.loads(await self._stored_result() or "null")

    async def settled(self, timeout: Duration | None = None) -> View:
        """Waits until the obligation closes.

        A timeout raises `CompensationUnconfirmedError`, and releases nothing.
        """
        done, self._view = await self._runtime.wait_for(self.id, _is_closed, self._in(timeout))
        if not done:
            self._view = gate.release(await self._state(), self._now())
        return self._view

    async def denied(self, timeout: Duration | None = None) -> View:
        """Waits until every surface of the work's `authority` refuses its token.

        That may be long after the obligation has closed. A timeout raises `TimeoutError`.
        """
        done, view = await self._runtime.wait_for(self.id, _is_denied, self._in(timeout))
        self._view = view
        if not done:
            raise TimeoutError(f"the authority of delegation {self.id} is still {view.authority}")
        return view

    async def answer(self, message: Any) -> View:
        """Replies to a task that asked for input.

        An answer is sent once and is not stored. If the supplier was not heard to take it, this
        raises `ConnectionError`: read `result` again, and answer again if it still asks.
        """
        request = driver_for(self._view.protocol).encode(message).text
        question = await self._question()
        view = await asyncio.shield(await self._runtime.see_through(self._answer(request)))
        self._view = view or self._view
        if view is None or (view.last_error or "").startswith("answer"):
            why = view.last_error if view else "its outcome was not saved"
            raise ConnectionError(f"the supplier was not heard to take the answer ({why})")
        self._answered = question
        return view

    async def follow_up(
        self, message: Any, *, hold: MoneyLike, **terms: "Unpack[Terms]"
    ) -> "Delegation":
        """A new delegation, with a hold of its own, to the same supplier in the same context."""
        view = await self.refresh()
        supplier = self._supplier or self._runtime.suppliers.get(
            (view.supplier, view.detail["endpoint"])
        )
        if supplier is None:
            raise NotAllowed(f"connect to {view.supplier!r} first: a follow-up needs its card")
        terms.setdefault("context", view.detail.get("context"))
        return await supplier._delegate(message, hold, terms, view)

    async def revoke(self, reason: str | None = None) -> View:
        """Takes the work back. The hold stays until evidence shows that it is undone."""
        return await self._record(lambda state, now: gate.revoke(state, {"reason": reason}, now))

    async def accept(self, amount: MoneyLike | None = None) -> View:
        """Pays for a completed or gone task: all of the hold, or `amount` of it."""
        units = self._minor_units(amount)
        return await self._record(lambda state, now: gate.accept(state, units, now))

    async def present(self, jws: str) -> View:
        """Takes a receipt or a ruling that came by another way."""
        return await self._record(lambda state, now: gate.present(state, jws, now))

    async def rule(
        self,
        verdict: Literal["write_off", "undone", "keep"],
        *,
        by: str,
        reason: str,
        signer: Signer,
        amount: MoneyLike | None = None,
    ) -> View:
        """Signs a ruling with an oversight key, and presents it."""
        ruling = gate.Ruling(by, verdict, reason, self._minor_units(amount))
        draft = gate.draft_ruling(await self._state(), ruling, signer.public_jwk, self._now())
        return await self.present(await sign_jws(signer, draft))

    async def retry(self) -> View:
        """Forgets the backoff, so that whatever is owed is due at once."""
        return await self._record(gate.retry)

    async def rekey(
        self, *, keys: KeySource | Signer | None = None, oversight: KeySource | Signer | None = None
    ) -> View:
        """Replaces the supplier's pinned keys, the oversight keys, or both."""
        options = {
            "supplier_keys": None if keys is None else load_jwks(keys),
            "oversight_keys": None if oversight is None else load_jwks(oversight),
        }
        return await self._record(lambda state, now: gate.rekey(state, options, now))

    async def explain(self) -> list[str]:
        """What would close the obligation, a sentence for each way."""
        return gate.explain(await self._state(), self._now())

    async def records(self) -> list[AuditRecord]:
        """The audit trail, oldest first."""
        rows = await self._runtime.book.db.read("load_records", id=self.id)
        lines = ((json.loads(row["line"]), row["line"]) for row in rows)
        return [AuditRecord(fields["seq"], fields["event"], line) for fields, line in lines]

    async def timeline(self) -> dict[str, Any]:
        """When each layer of stopping took effect. What was not observed is None."""
        return timeline.row(await self._state())

    def __repr__(self) -> str:
        return f"<Delegation {self.id} {self._view.task} {self._view.obligation} held={self.held}>"

    async def _check_undone(self) -> None:
        """Raises unless nothing stands, which is when the work may be ordered again."""
        view = self._view
        again = {"key": view.detail["key"], "supersedes": view.id, "payload_digest": view.id}
        # The attempt is never opened, so it needs neither keys nor a route.
        options = again | {"exemption": "shared_coordinator"}
        parties = (view.detail["endpoint"], view.delegator, view.supplier)
        terms = gate.Terms("a2a", *parties, view.detail["class"], 0, view.currency, options)
        gate.claim(await self._state(), terms)

    async def _record(self, event: Event) -> View:
        self._view = (await self._runtime.record(self.id, event)).view
        return self._view

    async def _answer(self, request: str) -> Replied:
        step = await self._runtime.apply(self.id, gate.answer)
        return self._runtime.send(step, request)

    async def _question(self) -> object:
        return driver_for(self._view.protocol).question(await self._decoded_result())

    async def _has_result(self, view: View) -> bool:
        if view.task in ENDED or view.obligation == "closed":
            return True
        if "undo" in view.detail:
            return view.task_id is None
        if view.task != "interrupted":
            return False
        # For a while after an answer, a task may still show the question.
        return self._answered is None or self._answered != await self._question()

    async def _fetch(self) -> str:
        """A notification tells the task's state, and leaves out its artifacts."""
        try:
            async with asyncio.timeout(http.EXCHANGE_SECONDS):
                sender = self._supplier._credentials if self._supplier else None
                line = await self._runtime.line(self._view, sender)
                result = await driver_for(self._view.protocol).fetch(line)
        except Exception as error:
            why = describe(error)
            raise ConnectionError(f"the {self._view.task} task cannot be read: {why}") from None
        with contextlib.suppress(HoldbackError):
            await self._record(lambda state, now: gate.observe(state, result, now))
        return result

    async def _decoded_result(self) -> Any:
        stored = await self._stored_result()
        return driver_for(self._view.protocol).decode(self._view, stored) if stored else None

    async def _stored_result(self) -> str | None:
        payload = await self._runtime.book.db.read_one("load_payload", id=self.id)
        return payload["result"] if payload else None

    async def _state(self) -> str:
        return str((await self._runtime.book.load(self.id))["state"])

    def _minor_units(self, amount: MoneyLike | None) -> int | None:
        return None if amount is None else minor_units(amount, self._view.currency)

    def _now(self) -> int:
        return self._runtime.clock.now()

    def _in(self, timeout: Duration | None) -> int | None:
        return None if timeout is None else self._now() + milliseconds(timeout)


async def _is_denied(view: View) -> bool:
    if view.authority == "untracked":
        raise NotAllowed("the work was delegated with no authority, so its token is not revoked")
    if view.authority == "granted" and view.obligation == "closed":
        raise NotAllowed("the work was not taken back, so its token is not revoked")
    return view.authority == "denied"


async def _is_closed(view: View) -> bool:
    return view.obligation == "closed"
