import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { BudgetExceeded, InvalidInput, NotAllowed } from "holdback";
import { checkStore } from "holdback/testing";
import { MemoryStore } from "./support/memory-store.js";
import {
  HOLD,
  orderAndComplete,
  PATIENCE,
  startGate,
  startLedger,
  startPair,
  SUPPLIER,
  until,
} from "./support/world.js";

const sound = MemoryStore.prototype;

/** Ways in which real stores go wrong, and the rule that each breaks. */
const BROKEN = {
  "ignores expectations": [
    /unless every expectation/,
    { commit: (store, _, set) => sound.commit.call(store, [], set) },
  ],
  "checks only the keys that it writes": [
    /unless every expectation/,
    {
      commit(store, expect, set) {
        const written = expect.filter(({ key }) => set.some((entry) => entry.key === key));
        return sound.commit.call(store, written, set);
      },
    },
  ],
  "checks, and writes a moment later": [
    /no two hold/,
    {
      commit: async (store, expect, set) =>
        (await sound.commit.call(store, expect, [])) && sound.commit.call(store, [], set),
    },
  ],
  "locks only the keys that it writes": [
    /a key that it does not write/,
    {
      async commit(store, expect, set) {
        const written = expect.filter(({ key }) => set.some((entry) => entry.key === key));
        return (
          (await sound.commit.call(store, expect, [])) && sound.commit.call(store, written, set)
        );
      },
    },
  ],
  "writes one key at a time": [
    /whole, or not at all/,
    {
      async commit(store, expect, [first, ...rest]) {
        if (!(await sound.commit.call(store, expect, [first]))) return false;
        if (rest.length === 2) await new Promise((resolve) => setTimeout(resolve, 20));
        return sound.commit.call(store, [], rest);
      },
    },
  ],
  "gives nothing from a commit": [
    /is read back/,
    { commit: async (...args) => void (await sound.commit.call(...args)) },
  ],
  "never deletes": [
    /deleted/,
    {
      commit(store, expect, set) {
        const kept = set.filter(({ value }) => value !== null);
        return sound.commit.call(store, expect, kept);
      },
    },
  ],
  "trims its values": [
    /kept exactly/,
    { get: async (...args) => (await sound.get.call(...args))?.trim() },
  ],
  "sorts by a locale": [
    /order of bytes/,
    {
      scan: async (...args) =>
        (await sound.scan.call(...args)).sort((a, b) => a.key.localeCompare(b.key)),
    },
  ],
  "includes a scan's end": [
    /below its end/,
    { scan: (store, start, end, limit) => sound.scan.call(store, start, `${end}\0`, limit) },
  ],
  "gives one page of a scan": [
    /long scan/,
    {
      scan: (store, start, end, limit) => sound.scan.call(store, start, end, Math.min(limit, 1000)),
    },
  ],
};

describe("checkStore", () => {
  test("passes a sound store, and leaves what was in it", async () => {
    const store = new MemoryStore();
    store.entries.set("budgets/q4/", "{}");
    await checkStore(store);
    assert.deepEqual([...store.entries], [["budgets/q4/", "{}"]]);
  });

  for (const [fault, [rule, methods]] of Object.entries(BROKEN)) {
    test(`catches a store that ${fault}`, async () => {
      const store = new MemoryStore();
      for (const [name, method] of Object.entries(methods)) {
        store[name] = (...args) => method(store, ...args);
      }
      await assert.rejects(checkStore(store), rule);
    });
  }
});

describe("a gate and a ledger on a key-value store", () => {
  const pair = (t, served, options) =>
    startPair(t, { store: new MemoryStore(), ...served }, { store: new MemoryStore(), ...options });

  test("completed work is paid for, and its result and trail are kept", async (t) => {
    const { acme, gate } = await pair(t, { execute: orderAndComplete });
    await gate.setBudget("q4", "2000.00 USD");
    const order = await acme.delegate("chairs", { ...HOLD, budget: "q4", key: "req/1 é" });
    await order.settled(PATIENCE);
    const found = await startGate(t, { store: gate.store }).find("req/1 é");
    assert.equal((await found.result()).task.artifacts[0].parts[0].content.value, "ordered");
    assert.deepEqual(await found.records(), await order.records());
    assert.deepEqual([(await gate.budget("q4")).spent, await gate.holds()], [125000, []]);
  });

  test("gates that race never take a budget past its limit, and get it all back", async (t) => {
    const { acme, gate, supplier, erp } = await pair(t);
    const second = startGate(t, { store: gate.store });
    const handles = [acme, await second.connect(supplier.url, { token: "buyer.s3cret" })];
    await gate.setBudget("q4", "100.00 USD");
    const attempts = await Promise.allSettled(
      Array.from({ length: 24 }, (_, n) =>
        handles[n % 2].delegate("chairs", { hold: "10.00 USD", budget: "q4" }),
      ),
    );
    const refused = attempts.filter(({ reason }) => reason instanceof BudgetExceeded);
    const holds = await gate.holds();
    assert.deepEqual([holds.length, refused.length], [10, 14]);
    await until("the orders", () => erp.size === 10);
    await Promise.all(holds.map(async (order) => (await order.revoke(), order.settled(PATIENCE))));
    assert.deepEqual([(await gate.budget("q4")).available, erp.size], [10000, 0]);
    assert.deepEqual([...gate.errors, ...second.errors, ...supplier.errors], []);
  });

  test("an undo that one ledger began is finished by another", async (t) => {
    const { acme, supplier, erp } = await pair(t, { effect: { undo: () => "not_yet" } });
    const order = await acme.delegate("chairs", HOLD);
    await until("the order", () => erp.size);
    await order.revoke();
    await until("the cancel", async () => (await order.refresh()).task === "canceled");
    const { store, signer } = supplier;
    await startLedger(t, { store, signer, erp, clock: () => Date.now() + 30_000 });
    assert.deepEqual([(await order.settled(PATIENCE)).reason, erp.size], ["compensated", 0]);
  });

  test("a revoked identity is refused", async (t) => {
    const { acme, gate } = await pair(t);
    const order = await acme.delegate("chairs", HOLD);
    assert.deepEqual(await gate.revokeIdentity(SUPPLIER), [order.id]);
    await assert.rejects(acme.delegate("desks", HOLD), NotAllowed);
  });

  test("the worker outlasts an outage, and says so once", async (t) => {
    const { acme, gate, erp } = await pair(t, {}, { connect: { updates: "poll" } });
    const order = await acme.delegate("chairs", HOLD);
    await until("the order", () => erp.size);
    let failures = 0;
    gate.store.scan = () => (failures++, Promise.reject(new Error("the store is down")));
    await until("several failures", () => failures > 6);
    delete gate.store.scan;
    await order.revoke();
    assert.equal((await order.settled(PATIENCE)).reason, "compensated");
    assert.equal(gate.errors.filter(({ message }) => /^the store/.test(message)).length, 1);
  });

  test("what is no store is refused", async (t) => {
    assert.throws(() => startGate(t, { store: new Map() }), InvalidInput);
    const mute = Object.assign(new MemoryStore(), { commit: async () => undefined });
    await assert.rejects(
      startGate(t, { store: mute, worker: false }).budget("q4"),
      /true or false/,
    );
  });
});
