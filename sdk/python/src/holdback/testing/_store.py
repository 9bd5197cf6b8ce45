"""Puts a `KeyValueStore` to each rule that money depends on."""

import asyncio
import uuid
from collections.abc import Mapping
from typing import TypeAlias

from holdback.store import KeyValueStore

_Entries: TypeAlias = Mapping[str, str | None]

_RACERS = 12
_ROUNDS = 10
# More than one page of the stores that page at a thousand.
_MANY = 1100
_BATCH = 50


async def check_store(store: KeyValueStore) -> None:
    """Raises `AssertionError`, naming the rule, if the store could lose or double a hold.

    It writes only under a fresh prefix, and deletes what it wrote. It cannot see whether a commit
    survives a crash, or whether another process would see it at once.
    """
    for check in (_values, _conditions, _scans, _long_scans, _races, _whole_batches):
        corner = _Corner(store)
        try:
            await check(corner)
        finally:
            await corner.put(dict.fromkeys(corner.written))


class _Corner:
    """The keys under one prefix."""

    def __init__(self, store: KeyValueStore) -> None:
        self.written: set[str] = set()
        self._store = store
        self._prefix = f"check/{uuid.uuid4().hex}/"

    async def get(self, key: str) -> str | None:
        return await self._store.get(self._prefix + key)

    async def scan(self, start: str, end: str, limit: int) -> list[tuple[str, str]]:
        entries = await self._store.scan(self._prefix + start, self._prefix + end, limit)
        return [(key.removeprefix(self._prefix), value) for key, value in entries]

    async def commit(self, expect: _Entries, set: _Entries) -> bool:
        self.written.update(set)
        return await self._store.commit(self._within(expect), self._within(set))

    async def put(self, entries: _Entries) -> None:
        items = list(entries.items())
        for start in range(0, len(items), _BATCH):
            await self.commit({}, dict(items[start : start + _BATCH]))

    def _within(self, entries: _Entries) -> _Entries:
        return {self._prefix + key: value for key, value in entries.items()}


def _require(rule: str, found: object, wanted: object) -> None:
    if found != wanted or type(found) is not type(wanted):
        raise AssertionError(f"{rule}: expected {wanted!r:.200}, and got {found!r:.200}")


async def _values(store: _Corner) -> None:
    _require("an absent key reads as None", await store.get("a"), None)
    for value in ("one", "", " 0012 ", '{"é":"椅子 🪑\\n"}\n', "x" * 100_000, None):
        _require("a commit with no conditions holds", await store.commit({}, {"a": value}), True)
        _require("a key reads as it was last written", await store.get("a"), value)
    _require("deleting an absent key holds", await store.commit({}, {"a": None}), True)


async def _conditions(store: _Corner) -> None:
    await store.put({"a": "one", "b": "two", "empty": ""})
    true: _Entries = {"a": "one", "b": "two", "empty": "", "absent": None}
    writes: _Entries = {"a": "changed", "b": None, "new": "value"}
    false = [
        ("a", "One"),
        ("a", "one "),
        ("b", None),
        ("empty", None),
        ("absent", ""),
        ("new", "x"),
    ]
    for key, value in false:
        others = {name: it for name, it in true.items() if name != key}
        for expect in ({key: value} | others, others | {key: value}):
            _require("a false condition gives False", await store.commit(expect, writes), False)
            found = [await store.get(name) for name in writes]
            _require("a commit that gives False changes nothing", found, ["one", "two", None])
    _require("true conditions give True", await store.commit(true, writes), True)
    found = [await store.get(name) for name in writes]
    _require("a commit that gives True makes every change", found, list(writes.values()))
    _require("a condition leaves its key alone", await store.get("empty"), "")


async def _scans(store: _Corner) -> None:
    keys = ["b/", "a/9/", "a/10/", "B/", "a_/", "a-/", "a./", "a%20/", "a//", "a/", "aa/", "0/"]
    for key in keys:
        await store.put({key: f"of {key}"})
    entries = [(key, f"of {key}") for key in sorted(keys)]
    _require("a scan is in byte order", await store.scan("", "~", 100), entries)
    _require(
        "a scan gives the first keys, up to its limit", await store.scan("", "~", 3), entries[:3]
    )
    found = await store.scan(entries[2][0], entries[5][0], 100)
    _require("a scan includes its start, and not its end", found, entries[2:5])
    _require("a scan of no keys is empty", await store.scan("c", "~", 100), [])
    await store.put({"0/": None, "B/": "changed"})
    found = await store.scan("", "~", 1)
    _require("a scan shows what was changed and deleted", found, [("B/", "changed")])


async def _long_scans(store: _Corner) -> None:
    """A scan that gives fewer than its limit is taken to have reached the end."""
    await store.put({f"{number:04}": "value" for number in range(_MANY)})
    _require("a scan stops only at its limit", len(await store.scan("", "~", 5000)), _MANY)


async def _races(store: _Corner) -> None:
    rule = "checking and writing are one atomic step, so one of several racers wins"
    for round in range(_ROUNDS):
        before = await store.get("claim")
        racers = [f"{round} {racer}" for racer in range(_RACERS)]
        won = await asyncio.gather(
            *(store.commit({"claim": before}, {"claim": it}) for it in racers)
        )
        _require(rule, won.count(True), 1)
        _require(rule, await store.get("claim"), racers[won.index(True)])
        # Each writes only what the other reads, which a lock on the written keys does not stop.
        left, right = f"left {round}", f"right {round}"
        crossed = store.commit({left: None}, {right: "x"}), store.commit({right: None}, {left: "x"})
        _require(rule, list(await asyncio.gather(*crossed)).count(True), 1)


async def _whole_batches(store: _Corner) -> None:
    keys = [f"{number:02}" for number in range(_RACERS)]
    await store.put(dict.fromkeys(keys, "0"))
    for round in range(1, _ROUNDS + 1):
        writing = asyncio.ensure_future(store.commit({}, dict.fromkeys(keys, str(round))))
        try:
            while not writing.done():
                for pair in ((keys[0], keys[-1]), (keys[-1], keys[0])):
                    first, then = [await store.get(key) for key in pair]
                    if first == str(round):
                        _require("a batch is atomic, so no read sees half of one", then, first)
                await asyncio.sleep(0)
        finally:
            await writing
