"""A whole buyer with no Holdback SDK: the engine's loop, on SQLite and httpx.

    pip install wasmtime httpx
    python examples/python/host.py out/holdback.wasm holds.db http://127.0.0.1:8000

It leaves out what the buyer below does not use: tokens, streams, a webhook and vendors' clients.
"""

import asyncio
import contextlib
import json
import secrets
import sqlite3
import sys
import time
from collections import Counter
from typing import Any

import httpx
from wasmtime import Engine, Store
from wasmtime.component import Component, Linker

Json = dict[str, Any]


class Host:
    def __init__(self, component: str, store: str, delegator: str) -> None:
        linker = Linker(Engine())
        with linker.root() as root, root.add_instance("wasi:random/random@0.2.0") as random:
            random.add_func("get-random-u64", lambda _store: secrets.randbits(64))
        self.wasm = Store(linker.engine)
        instance = linker.instantiate(self.wasm, Component.from_file(linker.engine, component))
        engine = instance.get_export_index(self.wasm, "holdback:core/engine@0.1.0")
        run: Any = instance.get_export_index(self.wasm, "run", engine)
        self.engine: Any = instance.get_func(self.wasm, run)

        self.config = {"store": {"kind": "sqlite"}, "gate": {"delegator": delegator}}
        self.db = sqlite3.connect(store, isolation_level=None)
        self.db.row_factory = sqlite3.Row
        self.http = httpx.AsyncClient()
        self.memory: dict[str, str | None] = {}
        self.jobs: dict[str, tuple[str, asyncio.Task[Json]]] = {}
        self.turns: dict[str, asyncio.Semaphore] = {}
        self.watchers: dict[asyncio.Event, str] = {}

    async def run(self, input: Json, job: str = "") -> Json:
        """Takes a command's steps until it ends, and gives its reply."""
        woken = asyncio.Event()
        try:
            while True:
                step = self.step(input, woken)
                if "next" not in step:
                    self.jobs.pop(job, None)
                self.take(step)
                if "error" in step:
                    raise RuntimeError("{code}: {message}".format(**step["error"]))
                if "next" not in step:
                    return dict(step["reply"])
                answer = await self.perform(step["action"], woken) if "action" in step else None
                input = {"next": step["next"], "answer": answer}
        finally:
            self.watchers.pop(woken, None)

    def step(self, input: Json, woken: asyncio.Event) -> Json:
        """Calls the engine until it has the rows that it needs, and its writes have committed."""
        rows: Json = {}
        while True:
            host = {"has_worker": True, "jobs": Counter(group for group, _ in self.jobs.values())}
            input |= {"rows": rows, "now": time.time_ns() // 10**6, "host": host}
            request = json.dumps({"config": self.config, "input": input})
            step: Json = json.loads(self.engine(self.wasm, request))
            if "watch" in step:
                self.watchers[woken] = step["watch"]
            if "reads" in step:
                rows |= {read["id"]: self.read(read) for read in step["reads"]}
            elif "writes" not in step or self.commit(step["writes"]["sql"]):
                return step
            else:
                rows = {}

    def read(self, read: Json) -> list[Json]:
        if "sql" in read:
            rows = self.db.execute(read["sql"]["sql"], read["sql"]["parameters"])
            return [dict(row) for row in rows]
        value = self.memory.get(read["recall"])
        return [] if value is None else [{"value": value}]

    def commit(self, statements: list[Json]) -> bool:
        with self.db:
            self.db.execute("BEGIN IMMEDIATE")
            for it in statements:
                if self.db.execute(it["sql"], it["parameters"]).rowcount == 0 and it["guard"]:
                    self.db.rollback()
                    return False
        return True

    def take(self, step: Json) -> None:
        for notice in step.get("notices", ()):
            match notice:
                case {"remember": {"key": key, "value": value}}:
                    self.memory[key] = value
                case {"signal": {"topic": topic}}:
                    for woken in [it for it, watched in self.watchers.items() if watched == topic]:
                        woken.set()
                case {"log": {"level": level, "message": message}}:
                    print(f"{level}: {message}", file=sys.stderr)
        for job in step.get("jobs", ()):
            if job["key"] not in self.jobs:
                self.jobs[job["key"]] = job["group"], asyncio.create_task(self.run_job(job))

    async def run_job(self, job: Json) -> Json:
        async with self.turns.setdefault(job["group"], asyncio.Semaphore(job["share"])):
            try:
                return await self.run({"next": job["next"]}, job["key"])
            except sqlite3.Error:
                del self.jobs[job["key"]]  # It is still due, and the worker starts it again.
                raise

    async def perform(self, action: Json, woken: asyncio.Event) -> Json:
        match action:
            case {"credentials": {"sources": [source, *_]}}:
                return {"credentials": {"source": source}}
            case {"http": request}:
                return await self.send(request)
            case {"sleep": {"until": until, "at_most": at_most}}:
                began = time.time() * 1000
                wait = at_most if until is None else min(at_most, until - began)
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(woken.wait(), wait / 1000)
                woken.clear()
                return {"woke": {"slept": max(0, int(time.time() * 1000 - began))}}
        return {"failed": {"cause": "not_started", "why": "this host cannot do that"}}

    async def send(self, request: Json) -> Json:
        left = min(request["timeout"], (request["not_after"] or 2**53) - time.time() * 1000)
        if left <= 0:
            return {"failed": {"cause": "not_started", "why": "its time had passed"}}
        message = {"headers": request["headers"], "content": request["body"], "timeout": None}
        try:
            async with asyncio.timeout(left / 1000):
                response = await self.http.request(request["method"], request["url"], **message)
        except (httpx.HTTPError, TimeoutError) as error:
            cause = "not_started" if isinstance(error, httpx.ConnectError) else "other"
            return {"failed": {"cause": cause, "why": type(error).__name__}}
        headers, body = response.headers.multi_items(), response.text[: request["limit"]]
        return {"response": {"status": response.status_code, "headers": headers, "body": body}}


async def main(component: str, store: str, url: str) -> None:
    host = Host(component, store, "https://buyer.example")

    async def buyer(command: str, **fields: Any) -> Json:
        return await host.run({"command": {"buyer": {command: fields}}})

    await host.run({"command": {"open_store": {}}})
    worker = asyncio.create_task(host.run({"command": {"work": {}}}))
    await buyer("set_budget", name="q4", limit="2000.00 USD")
    acme = await buyer("connect", to={"a2a": {"url": url, "updates": "poll"}})
    order = {
        "connection": acme["connection"],
        "message": json.dumps({"parts": [{"text": "40 chairs"}]}),
        "terms": {"hold": "1250.00 USD", "budget": "q4"},
    }
    id = (await buyer("delegate", **order))["view"]["id"]
    try:
        await buyer("delegate", **order)
    except RuntimeError as refusal:
        print(refusal)
    await buyer("revoke", id=id)
    print((await buyer("settled", id=id, timeout=60_000))["view"]["reason"])
    print("available:", (await buyer("budget", name="q4"))["available"])
    worker.cancel()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
