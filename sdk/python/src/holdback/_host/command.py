"""The loop: call the engine, fetch its reads, commit its writes, and perform its action."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from holdback import _telemetry
from holdback._component import Trapped
from holdback._errors import InvalidInput, TooLarge, describe, from_failure
from holdback._host.actions import Actions, Json, failed
from holdback._host.keyring import Access
from holdback._host.tasks import Slot
from holdback._keys import Signer
from holdback._telemetry import log
from holdback.core import AuditRecord, engine

if TYPE_CHECKING:
    from holdback._host.host import Host

Request: TypeAlias = Mapping[str, Any] | Callable[[int], Mapping[str, Any]]
"""One of the engine's commands, or a function from the time to one."""

_LEVELS = {"info": logging.INFO, "warning": logging.WARNING, "error": logging.ERROR}
# These errors stand for an exception of the user's own code, if one was caught.
_RERAISED = ("callback_failed", "not_applied")


class Command:
    """One command or job, from its first step to its last, in a task of its own."""

    def __init__(
        self, host: "Host", access: Access | None = None, signer: Signer | None = None
    ) -> None:
        self.actions = Actions(host, access, signer)
        self.failure: Json | None = None
        """The engine's own error, if it gave one."""
        self._host = host
        self._tasks = host.tasks
        self._caller: asyncio.Future[Json] | None = None
        self._slot: Slot | None = None
        self._has_replied = False
        self._has_begun_to_write = False
        self._has_saved = asyncio.Event()
        self._delegation_id: str | None = None
        self._knows_delegation = asyncio.Event()

    @property
    def has_caller(self) -> bool:
        return self._caller is not None and not self._caller.done()

    @property
    def is_busy(self) -> bool:
        """A host that is stopping should wait a moment for it."""
        return not self._has_replied and not (self.actions.watch.is_asleep and self._caller)

    async def call(self, command: Request) -> Json:
        self._caller = asyncio.get_running_loop().create_future()
        task = self._start({"command": command})
        try:
            return await self._caller
        except asyncio.CancelledError:
            self.actions.is_abandoned = not self._has_replied
            if self.actions.is_abandoned and (
                self.actions.watch.is_asleep or not self._has_begun_to_write
            ):
                task.cancel()
            elif not self._has_saved.is_set():
                self._tasks.unsaved.add(self._has_saved)
            raise

    async def delegation_id(self) -> str | None:
        """Waits for the id of the delegation that this command opens or repeats, if any."""
        await self._knows_delegation.wait()
        return self._delegation_id

    def _start(self, input: Json) -> asyncio.Task[None]:
        task = self._tasks.commands[self] = asyncio.create_task(self._run(input))
        task.add_done_callback(self._forget)
        return task

    def _start_job(self, job: Json) -> None:
        if slot := self._tasks.jobs.add(job):
            command = Command(self._host)
            command._slot = slot
            command._start({"next": job["next"]})

    async def _run(self, input: Json) -> None:
        try:
            if self._slot:
                await self._slot.take()
            while True:
                step = await self._commit_step(input)
                await self._take_effect(step)
                if "next" not in step:
                    return await self.actions.linger()
                input = {"next": step["next"]}
                if "action" not in step:
                    await asyncio.sleep(0)
                elif (
                    "sleep" in step["action"]
                    and self.actions.is_abandoned
                    and not self._has_replied
                ):
                    return
                else:
                    input["answer"] = await self.actions.perform(step["action"], step.get("span"))
        except Exception as error:
            self._reply(error)
        finally:
            await self.actions.close()

    def _forget(self, task: asyncio.Task[None]) -> None:
        """Runs even for a task that was cancelled before it began."""
        del self._tasks.commands[self]
        self._note_saved()
        self._note_delegation(None)
        self._free_slot()
        if self._caller:
            self._caller.cancel()

    def _note_saved(self) -> None:
        self._has_saved.set()
        self._tasks.unsaved.discard(self._has_saved)

    def _note_delegation(self, id: str | None) -> None:
        self._delegation_id = self._delegation_id or id
        self._knows_delegation.set()

    def _free_slot(self) -> None:
        slot, self._slot = self._slot, None
        if slot:
            slot.free()

    # The store.

    async def _commit_step(self, input: Json) -> Json:
        """Calls the engine until it has its rows, and its writes have committed."""
        rows: Json = {}
        is_failing = False
        while True:
            step = self._call_engine(input, rows)
            if topic := step.get("watch"):
                self.actions.watch.add(topic)
            try:
                if reads := step.get("reads"):
                    found = await self._read_all(reads)
                    rows.update(zip((read["id"] for read in reads), found, strict=True))
                    continue
                if "writes" not in step:
                    return step
                self._has_begun_to_write = True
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
        except (InvalidInput, TooLarge, Trapped) as error:
            if "answer" not in input or "failed" in input["answer"]:
                raise
            # The engine must hear what came of its action, even if that cannot be passed to it.
            cause = "other" if isinstance(error, InvalidInput) else "too_large"
            input["answer"] = failed(cause, error)
        return self._call_engine(input, rows)

    async def _read_all(self, reads: list[Json]) -> list[list[Json]]:
        if len(reads) > 1 and self._host.store.reads_side_by_side:
            return await asyncio.gather(*map(self._read, reads))
        return [await self._read(read) for read in reads]

    async def _read(self, read: Json) -> list[Json]:
        if key := read.get("recall"):
            value = self._host.memory.get(key)
            return [] if value is None else [{"key": key, "value": value}]
        rows = await self._host.store.read(read)
        return [{name: _cell(value) for name, value in row.items()} for row in rows]

    # What follows a commit.

    async def _take_effect(self, step: Json) -> None:
        host, given = self._host, self.actions.given or self.actions.access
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
                    host.keyring.connect(supplier, endpoint, given)
                case {"sent": {"id": id, "sent_token": sent_token}}:
                    host.keyring.remember(id, given, sent_token)
                    self._note_delegation(id)
                case {"finished": {"id": id}}:
                    host.keyring.forget(id)
                case {"log": {"level": level, "message": message}}:
                    log.log(_LEVELS[level], "%s", message)
        # Before the signals, so that whoever waited for a close finds its record delivered.
        await _telemetry.publish(records, host.on_record)
        if error := step.get("error"):
            self.failure = error
            caught = self.actions.caught if error["code"] in _RERAISED else None
            self._reply(caught or from_failure(error))
        elif "reply" in step:
            self._reply(step["reply"])
        for job in step.get("jobs", ()):
            self._start_job(job)
        for signal in signals:
            self._tasks.signal(signal["topic"], signal["due_at"])

    def _reply(self, reply: Json | Exception) -> None:
        self._has_replied = True
        if isinstance(reply, dict) and "view" in reply:
            self._note_delegation(reply["view"].get("id"))
        self._free_slot()
        if self._caller and not self._caller.done():
            if isinstance(reply, Exception):
                self._caller.set_exception(reply)
            else:
                self._caller.set_result(reply)
        elif isinstance(reply, Exception):
            why = describe(reply) if reply is self.actions.caught else repr(reply)
            log.log(
                logging.INFO if self.actions.is_abandoned else logging.ERROR,
                "work stopped: %s",
                why,
            )


def _cell(value: object) -> object:
    """A damaged SQLite row can hold a float or bytes, and PostgreSQL sums to a Decimal."""
    if value is None or type(value) in (str, int):
        return value
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
