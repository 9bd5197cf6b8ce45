"""A whole gate or ledger on Redis or Valkey: a `holdback.store.KeyValueStore`.

    python redis_store.py REDIS_URL

The server must keep what it has acknowledged: `appendonly yes`, `appendfsync always` and
`maxmemory-policy noeviction`. Failing over to a replica can lose the latest commits.
"""

import asyncio
import json
import sys
from collections.abc import Mapping

from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

import holdback

# A hash has the values, and a sorted set whose scores are all 0 keeps their keys in byte order.
# The server runs a script as one step.
SCAN = """
local entries = {}
for _, key in ipairs(redis.call('ZRANGEBYLEX', KEYS[2], ARGV[1], ARGV[2], 'LIMIT', 0, ARGV[3])) do
    table.insert(entries, {key, redis.call('HGET', KEYS[1], key)})
end
return entries
"""
COMMIT = """
for key, value in pairs(cjson.decode(ARGV[1])) do
    if (redis.call('HGET', KEYS[1], key) or cjson.null) ~= value then return 0 end
end
for key, value in pairs(cjson.decode(ARGV[2])) do
    if value == cjson.null then
        redis.call('HDEL', KEYS[1], key)
        redis.call('ZREM', KEYS[2], key)
    else
        redis.call('HSET', KEYS[1], key, value)
        redis.call('ZADD', KEYS[2], 0, key)
    end
end
return 1
"""


class RedisStore:
    def __init__(self, url: str, name: str) -> None:
        # A commit that was tried again after a lost answer would meet its own writes, and give
        # False although it had landed.
        self.redis = Redis.from_url(
            url, decode_responses=True, socket_timeout=15, retry=Retry(NoBackoff(), 0)
        )
        # The braces keep both on one node of a cluster.
        self.keys = [f"{{{name}}}:values", f"{{{name}}}:keys"]
        self._scan = self.redis.register_script(SCAN)
        self._commit = self.redis.register_script(COMMIT)
        # redis-py raises when its pool is used up, and does not wait.
        self._connections = asyncio.Semaphore(16)

    async def get(self, key: str) -> str | None:
        async with self._connections:
            value = await self.redis.hget(self.keys[0], key)
        return None if value is None else str(value)

    async def scan(self, start: str, end: str, limit: int) -> list[tuple[str, str]]:
        async with self._connections:
            entries = await self._scan(self.keys, [f"[{start}", f"({end}", limit])
        return [(key, value) for key, value in entries]

    async def commit(self, expect: Mapping[str, str | None], set: Mapping[str, str | None]) -> bool:
        async with self._connections:
            return bool(await self._commit(self.keys, [json.dumps(expect), json.dumps(set)]))

    async def close(self) -> None:
        await self.redis.aclose()


async def main(url: str) -> None:
    from holdback.testing import FakeSupplier, check_store

    store = RedisStore(url, "holds")
    await check_store(store)

    gate = holdback.Gate(store, delegator="https://buyer.example")
    await gate.set_budget("q4", "5000.00 USD")
    async with FakeSupplier() as acme, gate.running():
        supplier = await gate.connect(acme.url)
        order = await supplier.delegate("40 chairs", hold="1250.00 USD", budget="q4")
        await acme.next_order()
        print("available:", (await gate.budget("q4")).available)
        await order.revoke()
        print((await order.settled()).reason)
        print("available:", (await gate.budget("q4")).available)
    await store.close()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    asyncio.run(main(sys.argv[1]))
