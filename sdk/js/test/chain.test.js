import assert from "node:assert/strict";
import { test } from "node:test";
import { InvalidInput } from "holdback";
import {
  HOLD,
  latch,
  orderAndComplete,
  PATIENCE,
  startGate,
  startPair,
  startSupplier,
  until,
} from "./support/world.js";

const CHILD = { hold: "1200.00 USD" };

/** An orchestrator, a planner whose `plan` delegates onward, and an executor. */
async function startChain(t, { plan, clock, ...executorOptions } = {}) {
  const executor = await startSupplier(t, { issuer: "https://exec.example", ...executorOptions });
  const gate = startGate(t, { delegator: "https://planner.example" });
  const next = await gate.connect(executor.url, { token: "planner.s3cret" });
  const delegated = latch();
  async function execute({ work, status }) {
    const delegate = (terms) => onward.delegate(work, next, "chairs", { ...CHILD, ...terms });
    await plan?.(delegate);
    const child = await delegate();
    delegated.open(child);
    await child.result({ signal: work.signal });
    status("COMPLETED");
  }
  const { acme, supplier: planner } = await startPair(t, { execute, clock });
  const onward = planner.ledger.onward(gate);
  const parent = await acme.delegate("furnish the office", { ...HOLD, settle: "manual" });
  return { parent, child: await delegated, executor };
}

test("revoking at the top cascades, and the planner signs only after the executor", async (t) => {
  const [asked, undone] = [latch(), latch()];
  const erp = new Map();
  const undo = async (_, { key }) => (asked.open(), await undone, void erp.delete(key));
  const { parent, child } = await startChain(t, { erp, effect: { undo } });
  await until("the order", () => erp.size);
  await parent.revoke();
  await asked;
  await parent.result(PATIENCE);
  assert.deepEqual([parent.view.held, (await child.refresh()).held], [125000, 120000]);
  undone.open();
  assert.equal((await parent.settled(PATIENCE)).reason, "compensated");
  assert.deepEqual([(await child.refresh()).reason, erp.size], ["compensated", 0]);
});

test("a completed child can be undone while its parent is young", async (t) => {
  const { parent, child, executor } = await startChain(t, { execute: orderAndComplete });
  assert.equal((await parent.result(PATIENCE)).state, "completed");
  await parent.revoke();
  assert.equal((await parent.settled(PATIENCE)).reason, "compensated");
  assert.deepEqual([(await child.refresh()).spent, executor.erp.size], [0, 0]);
});

test("a child is paid for once its parent has stood, and is then returned", async (t) => {
  let ahead = 0;
  const clock = () => Date.now() + ahead;
  const { parent, child, executor } = await startChain(t, { execute: orderAndComplete, clock });
  await parent.result(PATIENCE);
  assert.equal((await child.refresh()).held, 120000);
  ahead = 3_601_000;
  assert.equal((await child.settled(PATIENCE)).spent, 120000);
  await parent.revoke();
  assert.equal((await parent.settled(PATIENCE)).reason, "compensated");
  assert.deepEqual([(await child.refresh()).total, executor.erp.size], [0, 0]);
});

test("a repeat is the same child, and a refusal leaves nothing in doubt", async (t) => {
  const seen = [];
  async function plan(delegate) {
    for (const terms of [{}, { name: "big", budget: "q9" }, { key: "mine" }]) {
      seen.push(await delegate(terms).catch((error) => error));
    }
  }
  const { parent, child, executor } = await startChain(t, { plan, execute: orderAndComplete });
  assert.equal(seen[0].id, child.id);
  assert.ok(seen[1] instanceof InvalidInput && seen[2] instanceof InvalidInput);
  assert.match(seen[1].message, /no budget "q9"/);
  assert.deepEqual([(await parent.result(PATIENCE)).state, executor.runs], ["completed", 1]);
});
