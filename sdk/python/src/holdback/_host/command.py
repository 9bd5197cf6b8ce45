"""The loop: call the engine, fetch its reads, commit its writes, and perform its action."""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from holdback import _telemetry
from holdback._clock import wait
from holdback._component import Trapped
from holdback._errors import HoldbackError, TooLarge, describe, from_failure
from holdback._host.http import EventStream, Exchange
from holdback._host.keyring import Access
from holdback._keys import Signer, sign
from holdback._telemetry import log
from holdback.core import AuditRecord, engine

if TYPE_CHECKING:
    from holdback._host.host import Host

Json: TypeAlias = dict[str, Any]
Request: TypeAlias = Mapping[str, Any] | Callable[[int], Mapping[str, Any]]
"""One of the engine's commands, or a function from the time to one."""

_LEVELS = {"info": logging.INFO, "warning": logging.WARNING, "error": logging.ERROR}
# These errors stand for an exception of the user's own code, if one was caught.
_RERAISED = ("callback_failed", "not_applied")


def failed(cause: str, why: str | BaseException) -> Json:
    """The answer of an action that gave nothing."""
    return {"failed": {"cause": cause, "why": why if isinstance(why, str) else describe(why)}}


class Command:
    """One command or job, from its first step to its last, in a task of its own."""

    def __init__(
        self, host: "Host", access: Access | None = None, signer: Signer | None = None
    ) -> None:
        self.given = access
        self.caught: Exception | None = None
        """What the user's code last raised."""
        self.failure: Json | None = None
        """The engine's own error, if it gave one."""
        self.is_abandoned = False
        """The caller went away before it had a reply."""
        self._host = host
        self._tasks = host.tasks
        self._access = access or Access()
        self._signer = signer or host.signer
        self._caller: asyncio.Future[Json] | None = None
        self._has_replied = False
        self._has_written = False
        self._has_saved = asyncio.Event()
        self._is_asleep = False
        self._job: Json | None = None
        self._turns: asyncio.Semaphore | None = None
        self._topics: set[str] = set()
        self._signalled = asyncio.Event()
        self._due_at = math.inf
        self._sleeps_until = math.inf
        self._stream: EventStream | None = None

    @property
    def has_caller(self) -> bool:
        return self._caller is not None and not self._caller.done()

    @property
    def is_busy(self) -> bool:
        """A host that is stopping should wait a moment for it."""
        return not self._has_replied and not (self._is_asleep and self._caller)

    async def call(self, command: Request) -> Json:
        self._caller = asyncio.get_running_loop().create_future()
        task = self._start({"command": command})
        try:
            return await self._caller
        except asyncio.CancelledError:
            self.is_abandoned = not self._has_replied
            if self.is_abandoned and (self._is_asleep or not self._has_written):
                task.cancel()
            elif not self._has_saved.is_set():
                self._tasks.unsaved.add(self._has_saved)
            raise

    def signal(self, due_at: int | None) -> None:
        self._due_at = min(self._due_at, -math.inf if due_at is None else due_at)
        if self._due_at < self._sleeps_until:
            self._signalled.set()

    def _start(self, input: Json, turns: asyncio.Semaphore | None = None) -> asyncio.Task[None]:
        task = self._tasks.commands[self] = asyncio.create_task(self._run(input, turns))
        task.add_done_callback(self._forget)
        return task

    def _start_job(self, job: Json) -> None:
        if turns := self._tasks.jobs.add(job):
            command = Command(self._host)
            command._job = job
            command._start({"next": job["next"]}, turns)

    async def _run(self, input: Json, turns: asyncio.Semaphore | None) -> None:
        try:
            if turns:
                await turns.acquire()
                self._turns = turns
            while True:
                step = await self._commit_step(input)
                await self._take_effect(step)
                if "next" not in step:
                    return
                input = {"next": step["next"]}
                if "action" not in step:
                    await asyncio.sleep(0)
                elif "sleep" in step["action"] and self.is_abandoned and not self._has_replied:
                    return
                else:
                    input["answer"] = await self._perform(step["action"], step.get("span"))
        except Exception as error:
            self._reply(error)
        finally:
            await self._close_stream()

    def _forget(self, task: asyncio.Task[None]) -> None:
        """Runs even for a task that was cancelled before it began."""
        del self._tasks.commands[self]
        self._note_saved()
        self._end_turn()
        for topic in self._topics:
            self._tasks.watchers[topic].remove(self)
            if not self._tasks.watchers[topic]:
                del self._tasks.watchers[topic]
        if self._caller:
            self._caller.cancel()

    def _note_saved(self) -> None:
        self._has_saved.set()
        self._tasks.unsaved.discard(self._has_saved)

    def _end_turn(self) -> None:
        if self._turns:
            self._turns.release()
        if self._job:
            self._tasks.jobs.remove(self._job)
        self._job = self._turns = None

    # The store.

    async def _commit_step(self, input: Json) -> Json:
        """Calls the engine until it has its rows, and its writes have committed."""
        rows: Json = {}
        is_failing = False
        while True:
            step = self._call_engine(input, rows)
            if topic := step.get("watch"):
                self._topics.add(topic)
                self._tasks.watchers.setdefault(topic, set()).add(self)
            try:
                if reads := step.get("reads"):
                    fetching = map(self._read, reads)
                    found = await asyncio.gather(*fetching) if reads[1:] else [await next(fetching)]
                    rows.update(zip((read["id"] for read in reads), found, strict=True))
                    continue
                if "writes" not in step:
                    return step
                self._has_written = True
                if await self._host.store.commit(step["writes"]):
                    self._note_saved()
                    return step
                # A store of one's own may not yield, and whoever won has to get on.
                await asyncio.sleep(0)
            except Exception as error:
                if "retry_store_after" not in step:
                    raise
                if not is_failing:
                    log.error("the store failed, and is being tried again: %r", error)
                is_failing = True
                await asyncio.sleep(step["retry_store_after"] / 1000)
            rows = {}

    def _call_engine(self, input: Json, rows: Json) -> Json:
        host, tasks = self._host, self._tasks
        state = {
            "has_worker": bool(tasks.worker or tasks.passes),
            "jobs": tasks.jobs.counts,
            "streams": tasks.streams,
            "clients": list(host.keyring.protocols),
        }
        now = host.clock.now()
        whole = input | {"rows": rows, "now": now, "host": state}
        if callable(input.get("command")):
            whole["command"] = input["command"](now)
        try:
            return engine.run({"config": host.config, "input": whole})
        except (TooLarge, Trapped):
            if "answer" not in input or "failed" in input["answer"]:
                raise
        input["answer"] = failed("too_large", "the answer is too large to read")
        return self._call_engine(input, rows)

    async def _read(self, read: Json) -> list[Json]:
        if key := read.get("recall"):
            value = self._host.memory.get(key)
            return [] if value is None else [{"key": key, "value": value}]
        rows = await self._host.store.read(read)
        return [{name: _cell(value) for name, value in row.items()} for row in rows]

    # What follows a commit.

    async def _take_effect(self, step: Json) -> None:
        host = self._host
        records, signals = [], []
        for notice in step.get("notices", ()):
            match notice:
                case {"record": record}:
                    records.append(AuditRecord(**record))
                case {"signal": signal}:
                    signals.append(signal)
                case {"remember": {"key": key, "value": None}}:
                    host.memory.pop(key, None)
                case {"remember": {"key": key, "value": value}}:
                    host.memory[key] = value
                case {"connected": {"supplier": supplier, "endpoint": endpoint}}:
                    host.keyring.connect(supplier, endpoint, self.given or self._access)
                case {"sent": {"id": id, "sent_token": sent_token}}:
                    host.keyring.remember(id, self.given or self._access, sent_token)
                case {"finished": {"id": id}}:
                    host.keyring.forget(id)
                case {"log": {"level": level, "message": message}}:
                    log.log(_LEVELS[level], "%s", message)
        # Before the signals, so that whoever waited for a close finds its record delivered.
        await _telemetry.publish(records, host.on_record)
        if error := step.get("error"):
            self.failure = error
            caught = self.caught if error["code"] in _RERAISED else None
            self._reply(caught or from_failure(error))
        elif "reply" in step:
            self._reply(step["reply"])
        for job in step.get("jobs", ()):
            self._start_job(job)
        for signal in signals:
            self._tasks.signal(signal["topic"], signal["due_at"])

    def _reply(self, reply: Json | Exception) -> None:
        self._has_replied = True
        self._end_turn()
        if self._caller and not self._caller.done():
            if isinstance(reply, Exception):
                self._caller.set_exception(reply)
            else:
                self._caller.set_result(reply)
        elif isinstance(reply, Exception):
            why = describe(reply) if reply is self.caught else repr(reply)
            log.log(logging.INFO if self.is_abandoned else logging.ERROR, "work stopped: %s", why)

    # Actions.

    async def _perform(self, action: Json, span: Json | None) -> Json:
        [(kind, details)] = action.items()
        traced = span and _telemetry.span(span["name"], **span["attributes"])
        with traced or contextlib.nullcontext():
            try:
                if kind in self._host.actions:
                    return await self._host.actions[kind](self, details)
                return await self._perform_common(kind, details)
            except Exception as error:
                self.caught = error
                return failed("other", error)

    async def _perform_common(self, kind: str, action: Json) -> Json:
        if kind == "sleep":
            return await self._sleep(action["until"], action["at_most"])
        seconds = action["timeout"] / 1000
        if not_after := action.get("not_after"):
            seconds = min(seconds, (not_after - self._host.clock.now()) / 1000)
        if seconds <= 0:
            return failed("not_started", "its time had passed")
        exchange = Exchange(action) if kind == "http" else None
        try:
            async with asyncio.timeout(seconds) as limit:
                if exchange:
                    return await self._request(exchange)
                return await self._perform_in_time(kind, action)
        except Exception as error:
            why = "it timed out" if limit.expired() else error
            if exchange and exchange.did_not_start(error):
                return failed("not_started", why)
            if limit.expired():
                return failed("timed_out", why)
            raise

    async def _perform_in_time(self, kind: str, action: Json) -> Json:
        if kind == "credentials":
            found = await self._host.keyring.find(action, self.given)
            self._access = found.access if found else self._access
            return {"credentials": found and await found.read(action)}
        if kind == "receive" and self._stream:
            return await self._receive(self._stream)
        if kind == "call" and self._access.vendor:
            return await self._access.vendor.call(action)
        if kind == "call":
            return failed("not_started", "no client for this supplier: connect it")
        if kind == "sign" and self._signer:
            return {"signed": {"signature": await sign(self._signer, action["input"])}}
        raise HoldbackError(f"this host cannot perform {kind}")

    async def _request(self, exchange: Exchange) -> Json:
        response, stream = await exchange.send(self._host.http, self._access.credentials)
        if stream:
            earlier, self._stream = self._stream, stream
            if earlier:
                await earlier.close()
            else:
                self._tasks.streams += 1
        return {"response": response}

    async def _receive(self, stream: EventStream) -> Json:
        reading = asyncio.ensure_future(stream.read())
        signalled = asyncio.ensure_future(self._signalled.wait())
        try:
            await asyncio.wait([reading, signalled], return_when=asyncio.FIRST_COMPLETED)
        finally:
            signalled.cancel()
            if reading.cancel():
                await asyncio.wait([reading])
        if reading.cancelled():
            self._clear_signal()
            return failed("interrupted", "a signal came")
        body, is_open, truncated = reading.result()
        if truncated:
            return failed("too_large", "an event is over the limit")
        return {"events": {"body": body, "open": is_open}}

    async def _close_stream(self) -> None:
        stream, self._stream = self._stream, None
        if stream:
            self._tasks.streams -= 1
            await stream.close()

    async def _sleep(self, until: int | None, at_most: int) -> Json:
        began = time.monotonic()
        self._is_asleep, self._sleeps_until = True, math.inf if until is None else until
        if self._due_at >= self._sleeps_until:
            self._signalled.clear()
        await wait(self._host.clock, self._signalled, until, at_most / 1000)
        self._is_asleep, self._sleeps_until = False, math.inf
        self._clear_signal()
        return {"woke": {"slept": round((time.monotonic() - began) * 1000)}}

    def _clear_signal(self) -> None:
        self._signalled.clear()
        self._due_at = math.inf


def _cell(value: object) -> object:
    """A damaged SQLite row can hold a float or bytes, and PostgreSQL sums to a Decimal."""
    if value is None or type(value) in (str, int):
        return value
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
