"""Lets one event loop's transactions share a commit, and one hand-off to the writer's thread."""

import asyncio
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

Transaction: TypeAlias = Sequence[Mapping[str, Any]]
Outcome: TypeAlias = bool | Exception
"""False is a conflict."""

_Group: TypeAlias = list[tuple[Transaction, asyncio.Future[bool]]]


class GroupCommit:
    """A group leaves once every task that is ready has had its turn, and the last group is done.

    Leaving sooner would be slower: the two threads would pass the interpreter's lock back and forth
    at each statement. It has no task, which a loop that is closing would cancel under its waiters.
    """

    def __init__(
        self, commit: Callable[[list[Transaction]], asyncio.Future[list[Outcome]]]
    ) -> None:
        self._commit = commit
        self._loop = asyncio.get_running_loop()
        self._waiting: _Group = []
        self._is_under_way = False

    def add(self, transaction: Transaction) -> asyncio.Future[bool]:
        committed: asyncio.Future[bool] = self._loop.create_future()
        self._waiting.append((transaction, committed))
        self._send_soon()
        return committed

    def _send_soon(self) -> None:
        if self._waiting and not self._is_under_way:
            self._is_under_way = True
            self._loop.call_soon(self._send)

    def _send(self) -> None:
        group, self._waiting = [it for it in self._waiting if not it[1].cancelled()], []
        if not group:
            return self._finish([], [])
        try:
            committing = self._commit([transaction for transaction, _ in group])
        except RuntimeError as error:  # The interpreter is exiting, and has no threads to give.
            return self._finish(group, [error] * len(group))
        committing.add_done_callback(functools.partial(self._hear, group))

    def _hear(self, group: _Group, committing: asyncio.Future[list[Outcome]]) -> None:
        try:
            outcomes = committing.result()
        except Exception as error:
            outcomes = [error] * len(group)
        self._finish(group, outcomes)

    def _finish(self, group: _Group, outcomes: Sequence[Outcome]) -> None:
        for (_, committed), outcome in zip(group, outcomes, strict=True):
            if committed.cancelled():
                continue
            if isinstance(outcome, Exception):
                committed.set_exception(outcome)
            else:
                committed.set_result(outcome)
        self._is_under_way = False
        self._send_soon()
