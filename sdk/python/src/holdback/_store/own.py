"""A user's own stores, in the engine's terms. Whoever opened them closes them."""

from collections.abc import Mapping
from typing import Any

from holdback.store import KeyValueStore, NoRow, Statement, Store


class OwnSqlStore:
    reads_side_by_side = True

    def __init__(self, store: Store) -> None:
        self._store = store
        self.config = {"kind": store.dialect, "parameter_prefix": "@p"}

    async def read(self, read: Mapping[str, Any], /) -> list[Mapping[str, Any]]:
        rows = await self._store.read(_statement(read["sql"]))
        return [{column: row[column] for column in read["sql"]["columns"]} for row in rows]

    async def commit(self, writes: Mapping[str, Any], /) -> bool:
        try:
            await self._store.write([_statement(it) for it in writes["sql"]])
        except NoRow:
            return False
        return True

    async def close(self) -> None:
        pass


class OwnKeyValueStore:
    reads_side_by_side = True

    def __init__(self, store: KeyValueStore) -> None:
        self._store = store
        self.config = {"kind": "key_value"}

    async def read(self, read: Mapping[str, Any], /) -> list[Mapping[str, Any]]:
        if scan := read.get("scan"):
            entries = await self._store.scan(scan["start"], scan["end"], scan["limit"])
            return [{"key": key, "value": value} for key, value in entries]
        value = await self._store.get(read["get"])
        return [] if value is None else [{"key": read["get"], "value": value}]

    async def commit(self, writes: Mapping[str, Any], /) -> bool:
        expect, set = (
            {entry["key"]: entry["value"] for entry in writes["batch"][part]}
            for part in ("expect", "set")
        )
        committed = await self._store.commit(expect, set)
        # Taking a forgotten `return` for a conflict would commit the step again and again.
        if not isinstance(committed, bool):
            raise TypeError(f"a store's commit gives True or False, not {committed!r}")
        return committed

    async def close(self) -> None:
        pass


def _statement(statement: Mapping[str, Any]) -> Statement:
    parameters = {f"p{place}": it for place, it in enumerate(statement["parameters"], 1)}
    return Statement(statement["name"], statement["sql"], parameters, statement["guard"])
