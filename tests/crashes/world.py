"""One run: a buyer, a supplier, and at most one fault, at one save point."""

import contextlib
import multiprocessing
import multiprocessing.connection
import resource
import signal
import socket
import sqlite3
import threading
import time
from typing import NamedTuple

import parties
from books import Books

import holdback

forks = multiprocessing.get_context("forkserver")
# Starting a process reaps the others, and two threads that reap one process lose its exit code.
_reaping = threading.Lock()

PATIENCE_SECONDS = 180
OUTAGE_SECONDS = 0.4
TICK_SECONDS = 0.1
# Far shorter than the lease, so that time alone does not spoil work that could complete.
SECONDS_A_TICK = 10
OWNERS = {"holds": "buyer", "effects": "supplier", "tasks": "supplier"}


def start(target, *arguments):
    process = forks.Process(target=target, args=arguments, daemon=True)
    with _reaping:
        process.start()
    return process


def exit_code(process):
    multiprocessing.connection.wait([process.sentinel])
    with _reaping:
        process.join()
        return process.exitcode


class Story(NamedTuple):
    plot: str
    """The order is completed; revoked while its task works; or returned after it completed."""
    updates: str = "poll"
    durable: bool = False
    """Whether the supplier's tasks outlive its process."""

    def __str__(self):
        return f"{self.plot}-{self.updates}" + "-durable" * self.durable


class Fault(NamedTuple):
    kind: str
    """`kill`, `full` or `locked`."""
    store: str
    save: int
    """How many saves of that store come before this one."""
    moment: str = "before"


class World:
    def __init__(self, folder, story, fault=None):
        folder.mkdir()
        holdback.SigningKey.generate().save(folder / "key.jwk")
        self.folder, self.story, self.fault = folder, story, fault
        self.books = Books(folder)
        self.saves = {store: [] for store in OWNERS}
        self.struck_at = None
        """What was being saved when the fault came."""
        self.interrupted = False
        """Whether a kill left a task that no executor will ever finish."""
        self.complaints = []
        self.seen_stranded = None
        self._seconds = forks.RawValue("q", parties.START)
        self._parties = {}
        self._outage = contextlib.ExitStack()
        self._outage_ends = self._task = None
        self._listening = self._settled = self._effect_returned = False

    def run(self):
        with socket.create_server(("127.0.0.1", 0)) as self._listener, self._outage:
            try:
                self._start("supplier")
                self._start("buyer")
                self._serve()
            finally:
                for side in list(self._parties):
                    self._kill(side)
        return self

    def _start(self, side):
        url = f"http://127.0.0.1:{self._listener.getsockname()[1]}/"
        ours, theirs = forks.Pipe()
        arguments = [getattr(parties, side), theirs, self._seconds, self.story, self.folder, url]
        arguments += [self._listener] if side == "supplier" else []
        self._parties[side] = start(parties.main, *arguments), ours
        theirs.close()

    def _kill(self, side):
        process, line = self._parties.pop(side)
        process.kill()
        code = exit_code(process)
        line.close()
        return code

    def _serve(self):
        give_up, next_tick = time.monotonic() + PATIENCE_SECONDS, 0
        while not self._settled or (self.fault and not self.struck_at):
            assert time.monotonic() < give_up, f"stuck: {self.saves} {self.complaints[-2:]}"
            lines = [line for _, line in self._parties.values()]
            for line in multiprocessing.connection.wait(lines, TICK_SECONDS):
                name, *arguments = line.recv()
                answer = (getattr(self.books, name, None) or getattr(self, name))(*arguments)
                if not line.closed:
                    line.send(answer)
            if self._outage_ends and time.monotonic() > self._outage_ends:
                self._outage.close()
            if time.monotonic() > next_tick:
                next_tick = time.monotonic() + TICK_SECONDS
                self._tick()

    def _tick(self):
        """Until the fault, time moves only to let the buyer's one poll see the completed task."""
        if not self.struck_at:
            if self.story.updates == "poll" and self._task == "TASK_STATE_COMPLETED":
                self._jump_to(parties.POLL_AFTER)
            return
        if self._refusal_is_on_its_way():
            return
        self._seconds.value += SECONDS_A_TICK
        if self.interrupted and not self._settled:
            self._skip_the_long_waits()

    def _refusal_is_on_its_way(self):
        """On a busy machine the clock would outrun it, and the buyer would send the work again."""
        cannot_admit = self.struck_at == "admitted" and self.fault.kind != "kill"
        return cannot_admit and self.books.delegation()["obligation"] == "open"

    def _skip_the_long_waits(self):
        row = self.books.delegation()
        if row["obligation"] not in ("open", "escalated"):
            self._jump_to(parties.LEASE + parties.POLL_AFTER)
        elif row["task_id"] and row["obligation"] == "escalated":
            self.seen_stranded = self.seen_stranded or (row["task"], row["held"])
            self._jump_to(parties.DEADLINE)
        elif row["task_id"] and self.story.plot != "revoked":
            self._jump_to(parties.STALE_AFTER + parties.DAY)

    def _jump_to(self, seconds):
        self._seconds.value = max(self._seconds.value, parties.START + seconds)

    def _strike(self):
        side = OWNERS[self.fault.store]
        if self.fault.kind == "kill":
            assert self._kill(side) == -signal.SIGKILL
            if side == "supplier":
                finished = self.story.durable and "TASK_STATE_COMPLETED" in self.saves["tasks"]
                self.interrupted = self._was_admitted() and not finished
            self._start(side)
        elif self.fault.kind == "full":
            pid = self._parties[side][0].pid
            usual = resource.prlimit(pid, resource.RLIMIT_FSIZE)
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, usual[1]))
            self._outage.callback(resource.prlimit, pid, resource.RLIMIT_FSIZE, usual)
        else:
            db = sqlite3.connect(
                self.folder / f"{self.fault.store}.db", timeout=60, isolation_level=None
            )
            self._outage.callback(db.close)
            db.execute("BEGIN IMMEDIATE")

    def _was_admitted(self):
        if "insert_ledger_identity" not in self.saves["effects"]:
            return False
        return bool(self.books.query("effects", "SELECT 1 FROM holdback_ledgers"))

    # What the parties ask, besides the books.

    def save_point(self, store, what, moment):
        here = (store, len(self.saves[store]), moment)
        if moment == "after":
            self.saves[store].append(what)
        if self.fault and not self.struck_at and here == self.fault[1:]:
            self.struck_at = what
            self._strike()

    def save_failed(self):
        self._outage_ends = self._outage_ends or time.monotonic() + OUTAGE_SECONDS

    def is_counting(self):
        return not self.struck_at

    def complain(self, text):
        self.complaints.append(text)

    def task_is(self, state):
        self._task = state

    def listening(self):
        self._listening = True

    def is_listening(self):
        return self._listening

    def may_complete(self):
        self._effect_returned = True
        buyer_has_reply = any("task_changed" in what for what in self.saves["holds"])
        return self.story.plot != "revoked" and bool(self.struck_at or buyer_has_reply)

    def may_revoke(self):
        return self._effect_returned or bool(self.struck_at)

    def settled(self):
        self._settled = True
