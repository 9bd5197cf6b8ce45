"""A process that gives the engine's own commands, and whose orders all go through at once."""

import contextlib
import json
import sqlite3
from typing import Any, Self

import asyncpg

import holdback
from holdback._host import Host

PROVIDER = "https://provider.example"
NEW_YEAR = 1_798_761_600_000


async def sql(store: str, statement: str) -> list[tuple[Any, ...]]:
    if not store.startswith("postgresql://"):
        with contextlib.closing(sqlite3.connect(store, isolation_level=None)) as db:
            return db.execute(statement).fetchall()
    connection = await asyncpg.connect(store)
    try:
        return [tuple(row) for row in await connection.fetch(statement)]
    finally:
        await connection.close()


class Company:
    def __init__(self, store: str) -> None:
        self.time = NEW_YEAR - 1000
        recipes = {"order": {"steps": ["call"], "supplier": PROVIDER}}
        oversight = json.dumps(holdback.SigningKey.generate().public_jwk)
        gate = {"delegator": "https://buyer.example", "recipes": recipes, "oversight": oversight}
        self.host = Host(store, {"gate": gate}, clock=self, actions={"recipe": self._place})

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.host.close()

    def now(self) -> int:
        return self.time

    async def sleep_until(self, at: int) -> None:
        raise AssertionError("nothing here waits")

    async def _place(self, _: object, call: dict[str, Any]) -> dict[str, Any]:
        order = {"id": f"ref-{json.loads(call['request'])['order']}"}
        return {"handled": {"returned": {"value": json.dumps(order)}}}

    async def buyer(self, command: str, **arguments: Any) -> dict[str, Any]:
        return await self.host.run({"buyer": {command: arguments}})

    async def operator(self, command: str, **arguments: Any) -> dict[str, Any]:
        return await self.host.run({"operator": {command: arguments}})

    async def hold(self, id: str, hold: str, **terms: Any) -> None:
        terms |= {"id": id, "hold": hold, "settle": "manual"}
        await self.buyer("perform", recipe="order", request=json.dumps({"order": id}), terms=terms)

    async def pages(self, command: str, member: str, size: int = 2, **arguments: Any) -> list[Any]:
        items, after = [], None
        while True:
            page = await self.operator(command, **arguments, after=after, page_size=size)
            items += page[member]
            if (after := page["after"]) is None:
                return items

    async def problems(self) -> list[str]:
        findings = await self.pages("verify", "findings", size=100)
        return [f"{it['id']}: {it['problem']}" for it in findings]

    async def trade(self) -> None:
        """Two of December's holds close in January, one of them over. Two more are open."""
        await self.buyer("set_budget", name="company", limit="100.00 USD")
        await self.buyer("set_budget", name="ops", limit="80 USD", parent="company", period="month")
        await self.hold("paid", "5.00 USD", budget="ops", actor="ana", key="req-1")
        self.time += 1
        await self.hold("over", "6.00 USD", budget="ops", labels={"po": "7"}, summary="10% Oak_1!")
        self.time = NEW_YEAR
        await self.hold("held", "7.00 USD", budget="ops", actor="ana", summary="100 oaks")
        self.time += 1
        await self.hold("free", "8.00 USD", labels={"po": "7", "who's": "? --"})
        self.time += 1
        await self.buyer("accept", id="paid")
        await self.buyer("accept", id="over", amount="9.00 USD", over=True)
