"""A `KeyValueStore`: the kit that checks one, and a gate on one."""

import asyncio

import pytest
from stores import MemoryStore

import holdback
from holdback.testing import FakeSupplier, check_store


class IgnoresConditions(MemoryStore):
    def holds(self, expect):
        return True


class IgnoresAbsence(MemoryStore):
    def holds(self, expect):
        return super().holds({key: it for key, it in expect.items() if it is not None})


class ChecksOnlyWhatItWrites(MemoryStore):
    async def commit(self, expect, set):
        return await super().commit({key: expect[key] for key in expect.keys() & set}, set)


class ChecksAndThenWrites(MemoryStore):
    async def commit(self, expect, set):
        return self.holds(expect) and await super().commit({}, set)


class WritesKeyByKey(MemoryStore):
    def __init__(self):
        super().__init__()
        self.lock = asyncio.Lock()

    async def commit(self, expect, set):
        async with self.lock:
            if holds := self.holds(expect):
                for key, value in set.items():
                    await super().commit({}, {key: value})
            return holds


class WritesDespiteAConflict(MemoryStore):
    async def commit(self, expect, set):
        holds = self.holds(expect)
        self.write(set)
        return holds


class ForgetsToAnswer(MemoryStore):
    async def commit(self, expect, set):
        await super().commit(expect, set)


class ScansInOrderOfWriting(MemoryStore):
    async def scan(self, start, end, limit):
        return [it for it in self.entries.items() if start <= it[0] < end][:limit]


class ScansWithoutCase(MemoryStore):
    async def scan(self, start, end, limit):
        return sorted(await super().scan(start, end, limit), key=lambda it: it[0].lower())


class ScansToTheEnd(MemoryStore):
    async def scan(self, start, end, limit):
        return await super().scan(start, end + "\0", limit)


class ScansOnePage(MemoryStore):
    async def scan(self, start, end, limit):
        return await super().scan(start, end, min(limit, 1000))


class IgnoresTheLimit(MemoryStore):
    async def scan(self, start, end, limit):
        return await super().scan(start, end, None)


class Caches(MemoryStore):
    def __init__(self):
        super().__init__()
        self.cache = {}

    async def get(self, key):
        return self.cache.setdefault(key, await super().get(key))


async def test_a_sound_store_passes_and_is_left_as_it_was():
    store = MemoryStore()
    store.entries = {"budgets/q4/": "mine"}
    await check_store(store)
    assert store.entries == {"budgets/q4/": "mine"}


@pytest.mark.parametrize(
    ("broken", "rule"),
    [
        (IgnoresConditions, "a false condition"),
        (IgnoresAbsence, "a false condition"),
        (ChecksOnlyWhatItWrites, "a false condition"),
        (ChecksAndThenWrites, "one atomic step"),
        (WritesKeyByKey, "a batch is atomic"),
        (WritesDespiteAConflict, "changes nothing"),
        (ForgetsToAnswer, "expected True, and got None"),
        (ScansInOrderOfWriting, "byte order"),
        (ScansWithoutCase, "byte order"),
        (ScansToTheEnd, "not its end"),
        (ScansOnePage, "only at its limit"),
        (IgnoresTheLimit, "up to its limit"),
        (Caches, "as it was last written"),
    ],
)
async def test_a_broken_store_is_caught(broken, rule):
    with pytest.raises(AssertionError, match=rule):
        await check_store(broken())


async def test_a_commit_that_does_not_say_how_it_went_is_not_repeated(new_gate):
    with pytest.raises(TypeError, match="True or False"):
        await new_gate(ForgetsToAnswer()).set_budget("q4", "1 USD")


async def test_a_worker_that_starts_while_its_store_is_down_waits_for_it(new_gate, until, caplog):
    class Down(MemoryStore):
        is_down = False

        async def get(self, key):
            if self.is_down:
                raise OSError("no route to the store")
            return await super().get(key)

    store = Down()
    first, second = (new_gate(store, credentials=lambda _: holdback.Credentials()) for _ in "12")
    async with FakeSupplier() as fake:
        order = await (await first.connect(fake.url)).delegate("a", hold="1.00 USD", poll_after=1)
        await first.close()
        (await fake.next_order()).complete()
        store.is_down = True
        async with second.running():
            await until(lambda: "cannot look for due work" in caplog.text)
            store.is_down = False
            assert (await (await new_gate(store).get(order.id)).settled(60)).spent == 100


async def test_a_gate_keeps_budgets_keys_and_due_work_on_one(new_gate):
    store = MemoryStore()
    first = new_gate(store)
    await first.set_budget("q4", "25.00 USD")
    async with FakeSupplier() as fake:
        acme = await first.connect(fake.url)
        asked = (acme.delegate("a", hold="10.00 USD", budget="q4", key=key) for key in "aabbcc")
        outcomes = await asyncio.gather(*asked, return_exceptions=True)
        assert sum(isinstance(it, holdback.BudgetExceeded) for it in outcomes) == 2
        await first.close()

        second = new_gate(store, credentials=lambda peer: holdback.Credentials())
        holds = await second.holds()
        for order in holds:
            await order.revoke()
        async with second.running():
            assert [(await it.settled(60)).released for it in holds] == [1000, 1000]
        assert str((await second.budget("q4")).available) == "25.00 USD"
