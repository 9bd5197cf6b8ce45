import assert from "node:assert/strict";
import { test } from "node:test";
import { Message } from "@a2a-js/sdk";
import { AgentEvent } from "@a2a-js/sdk/server";
import { Fenced, NotApplied, SigningKey } from "holdback";
import { createLocalJWKSet, decodeJwt, jwtVerify } from "jose";
import {
  aborted,
  BUYER,
  evidenceOf,
  HOLD,
  jwt,
  latch,
  orderAndComplete,
  PATIENCE,
  rpc,
  startLedger,
  startPair,
  startSupplier,
  SUPPLIER,
  until,
} from "./support/world.js";

const EXTENSION = "urn:holdback:compensation:v1";
const TOKEN = "buyer.s3cret";

async function extensionOf(supplier) {
  const response = await fetch(`${supplier.url}/.well-known/agent-card.json`, {
    headers: { "a2a-version": "1.0" },
  });
  return (await response.json()).capabilities.extensions.find(({ uri }) => uri === EXTENSION)
    .params;
}

async function send(supplier, token, envelope = {}, message = {}) {
  const { ledger } = await extensionOf(supplier);
  const value = {
    delegation: "d-1",
    delegator: BUYER,
    ledger,
    currency: "USD",
    opened_at: "2026-01-01T00:00:00Z",
    ...envelope,
  };
  return rpc(supplier, token, "SendMessage", {
    message: {
      messageId: "d-1",
      role: "ROLE_USER",
      parts: [{ text: "chairs" }],
      metadata: { [EXTENSION]: value },
      ...message,
    },
    configuration: { returnImmediately: true },
  });
}

const compensate = async (supplier) =>
  (await send(supplier, TOKEN, { compensate: true })).result.message.metadata[EXTENSION];
const receiptOf = (supplier) =>
  until("the receipt", async () => (await compensate(supplier)).receipt);
const stateOf = async (supplier, id) =>
  (await rpc(supplier, TOKEN, "GetTask", { id })).result.status.state;

for (const algorithm of ["Ed25519", "ES256"]) {
  test(`jose verifies an ${algorithm} receipt against the card's keys`, async (t) => {
    const signer = await SigningKey.load(
      `\uFEFF${JSON.stringify((await SigningKey.generate(algorithm)).privateJwk())}\r\n`,
    );
    const { acme, supplier, erp } = await startPair(t, { signer });
    const order = await acme.delegate("chairs", HOLD);
    await until("the order", () => erp.size);
    await order.revoke();
    await order.settled(PATIENCE);
    const { keys } = await extensionOf(supplier);
    assert.equal(keys.keys[0].d, undefined);
    const expected = {
      typ: "holdback-receipt+jwt",
      issuer: SUPPLIER,
      audience: BUYER,
      subject: order.id,
    };
    const { payload } = await jwtVerify(
      (await evidenceOf(order))[0],
      createLocalJWKSet(keys),
      expected,
    );
    assert.deepEqual(
      [payload.outcome, payload.task, payload.effects[0].status],
      ["compensated", order.view.taskId, "undone"],
    );
  });
}

test("an effect in flight at the cancel is undone before any receipt", async (t) => {
  const [begun, land] = [latch(), latch()];
  const erp = new Map();
  const apply = async (order, { key }) => (begun.open(), await land, void erp.set(key, order));
  const { acme, supplier } = await startPair(t, { erp, effect: { apply } });
  const order = await acme.delegate("chairs", HOLD);
  await begun;
  await order.revoke();
  await until("compensation to be asked for", () =>
    supplier.requests.some(({ method }) => method === "SendMessage"),
  );
  assert.deepEqual(
    [(await order.refresh()).task, order.view.held, await evidenceOf(order)],
    ["canceled", 125000, []],
  );
  land.open();
  assert.deepEqual([(await order.settled(PATIENCE)).reason, erp.size], ["compensated", 0]);
});

test("the receipt rides in the cancel response, and repeats get the same bytes", async (t) => {
  const supplier = await startSupplier(t, { worker: false });
  const { id } = (await send(supplier, TOKEN)).result.task;
  await until("the order", () => supplier.erp.size);
  const receipt = await until("the receipt", async () => {
    const { result } = await rpc(supplier, TOKEN, "CancelTask", { id });
    assert.equal(result.status.state, "TASK_STATE_CANCELED");
    return result.metadata[EXTENSION].receipt;
  });
  assert.deepEqual(
    [await compensate(supplier), supplier.erp.size, supplier.runs],
    [{ receipt }, 0, 1],
  );
});

test("a cancel on another replica aborts the executor, which can then do nothing", async (t) => {
  const outcome = latch();
  const execute = async ({ place, work, status }) => {
    await aborted(work.signal);
    status("COMPLETED");
    outcome.open(await place(work, {}).catch((error) => error));
  };
  const first = await startSupplier(t, { execute });
  const second = await startSupplier(t, {
    store: first.store,
    tasks: first.tasks,
    signer: first.signer,
  });
  const { id } = (await send(first, TOKEN)).result.task;
  await rpc(second, TOKEN, "CancelTask", { id });
  assert.ok((await outcome) instanceof Fenced);
  assert.equal(await stateOf(first, id), "TASK_STATE_CANCELED");
  assert.equal(decodeJwt(await receiptOf(second)).outcome, "no_compensation_required");
});

test("repeated sends, even at once, make one task", async (t) => {
  const supplier = await startSupplier(t);
  const replies = await Promise.all([1, 2, 3, 4].map(() => send(supplier, TOKEN)));
  assert.equal(new Set(replies.map(({ result }) => result.task.id)).size, 1);
  assert.equal(supplier.runs, 1);
});

test("compensation that overtakes the work leaves a tombstone", async (t) => {
  const supplier = await startSupplier(t);
  assert.equal(decodeJwt(await receiptOf(supplier)).outcome, "no_compensation_required");
  assert.equal((await send(supplier, TOKEN)).result.task.status.state, "TASK_STATE_REJECTED");
  assert.equal(supplier.runs, 0);
});

test("nobody touches another's work", async (t) => {
  const supplier = await startSupplier(t);
  const { id } = (await send(supplier, TOKEN)).result.task;
  await until("the order", () => supplier.erp.size);
  const refusals = [
    await send(supplier, "rival.s3cret", { compensate: true }),
    await send(supplier, undefined, { compensate: true }),
    await send(supplier, "rival.s3cret", {}, { taskId: id }),
    await rpc(supplier, "rival.s3cret", "CancelTask", { id }),
    await rpc(supplier, undefined, "CancelTask", { id }),
  ];
  assert.deepEqual(
    refusals.map(({ status, error }) => (status === 200 ? error.code : status)),
    [403, 403, -32001, -32001, 403],
  );
  assert.deepEqual([await stateOf(supplier, id), supplier.erp.size], ["TASK_STATE_WORKING", 1]);
});

test("an unauthenticated caller is served only with trustMessage", async (t) => {
  const { acme, erp } = await startPair(
    t,
    { trustMessage: true },
    { connect: { token: undefined } },
  );
  const order = await acme.delegate("chairs", HOLD);
  await until("the order", () => erp.size);
  await order.revoke();
  assert.equal((await order.settled(PATIENCE)).reason, "compensated");
});

test("completion waits for an effect in flight, and a cancel after it is too late", async (t) => {
  const [asked, land] = [latch(), latch()];
  const begun = latch();
  const execute = async ({ place, work, status }) => {
    void place(work, {});
    await begun;
    status("COMPLETED");
    asked.open();
  };
  const supplier = await startSupplier(t, {
    execute,
    effect: { apply: () => (begun.open(), land) },
  });
  const { id } = (await send(supplier, TOKEN)).result.task;
  await asked;
  assert.equal(await stateOf(supplier, id), "TASK_STATE_SUBMITTED");
  land.open();
  await until("completion", async () => (await stateOf(supplier, id)) === "TASK_STATE_COMPLETED");
  assert.equal((await rpc(supplier, TOKEN, "CancelTask", { id })).error.code, -32002);
});

test("an executor that answers with a message completes its task", async (t) => {
  const message = Message.fromJSON({
    messageId: "m-1",
    role: "ROLE_AGENT",
    parts: [{ text: "done" }],
  });
  const { acme } = await startPair(t, {
    execute: async ({ bus }) => bus.publish(AgentEvent.message(message)),
  });
  const { state, task } = await (await acme.delegate("chairs", HOLD)).result(PATIENCE);
  assert.deepEqual([state, task.status.message.parts[0].content.value], ["completed", "done"]);
});

test("an executor that throws after ordering is compensated", async (t) => {
  const execute = async ({ place, work }) => {
    await place(work, {});
    throw new Error("no more chairs");
  };
  const { acme, erp, supplier } = await startPair(t, { execute });
  const view = await (await acme.delegate("chairs", HOLD)).settled(PATIENCE);
  assert.deepEqual([view.task, view.reason, erp.size], ["failed", "compensated", 0]);
  assert.equal(supplier.errors[0].cause.message, "no more chairs");
});

test("a task whose creator could not answer fails instead of asking", async (t) => {
  const execute = async ({ status }) => status("INPUT_REQUIRED", "Which colour?");
  const supplier = await startSupplier(t, { execute, scopes: { get: ["tasks:read"] } });
  for (const [scope, expected] of [
    ["tasks:write", "FAILED"],
    ["tasks:read tasks:write", "INPUT_REQUIRED"],
  ]) {
    const { id } = (await send(supplier, jwt({ sub: "buyer", scope }), { delegation: expected }))
      .result.task;
    await until(expected, async () => (await stateOf(supplier, id)) === `TASK_STATE_${expected}`);
  }
});

test("a repeated effect gives its recorded result, and a refusal leaves nothing to undo", async (t) => {
  const seen = latch();
  let attempts = 0;
  const apply = ({ item }) => {
    if (item === "gold") throw new NotApplied("out of stock");
    return { number: ++attempts };
  };
  const execute = async ({ place, work }) =>
    seen.open([
      await place(work, { item: "chairs", count: 2 }),
      await place(work, { count: 2, item: "chairs" }),
      await place(work, { item: "desks" }).catch((error) => error.code),
      await place(work, { item: "gold" }, { name: "second" }).catch((error) => error.code),
    ]);
  const supplier = await startSupplier(t, { execute, effect: { apply } });
  await send(supplier, TOKEN);
  assert.deepEqual(await seen, [{ number: 1 }, { number: 1 }, "invalid_input", "not_applied"]);
  assert.deepEqual(
    decodeJwt(await receiptOf(supplier))
      .effects.map(({ status }) => status)
      .sort(),
    ["absent", "undone"],
  );
});

test("a commit after its lease is not paid for", async (t) => {
  const erp = new Map();
  let ahead = 0;
  const undone = latch();
  const effect = {
    apply: async (order, { key }) => ((ahead = 61_000), await undone, void erp.set(key, order)),
    undo: (_, { key }) => (erp.delete(key), undone.open()),
  };
  const clock = () => Date.now() + ahead;
  const { acme } = await startPair(t, { execute: orderAndComplete, erp, effect, clock });
  const view = await (await acme.delegate("chairs", HOLD)).settled(PATIENCE);
  assert.deepEqual([view.task, view.reason, view.spent, erp.size], ["failed", "compensated", 0, 0]);
});

test("an effect whose lease ends while its intent is saved is not attempted", async (t) => {
  let readings = 0;
  const { acme, supplier } = await startPair(t, {
    execute: orderAndComplete,
    effect: { leaseMs: 1, apply: () => assert.fail("it was attempted") },
    clock: () => Date.now() + readings++,
  });
  const view = await (await acme.delegate("chairs", HOLD)).settled(PATIENCE);
  assert.deepEqual([view.task, view.spent], ["failed", 0]);
  assert.ok(supplier.errors[0].cause instanceof NotApplied);
});

test("an undo is retried after a restart, and its fee is kept", async (t) => {
  const undo = () => Promise.reject(new Error("the ERP refused token s3cret"));
  const { acme, supplier, erp } = await startPair(t, { effect: { undo } });
  const order = await acme.delegate("chairs", { ...HOLD, feeCap: "25.00 USD" });
  await until("the order", () => erp.size);
  await order.revoke();
  await until("the failure", () => supplier.errors.length);
  assert.doesNotMatch(supplier.errors[0].message, /s3cret/);
  const withFee = (_, { key, result }) => (erp.delete(key), { fee: `${result.number * 25} USD` });
  await startLedger(t, {
    store: supplier.store,
    signer: supplier.signer,
    erp,
    effect: { undo: withFee },
    clock: () => Date.now() + 60_000,
  });
  const view = await order.settled(PATIENCE);
  assert.deepEqual([view.spent, view.released, erp.size], [2500, 122500, 0]);
});

test("an irreversible effect escalates, and keeps the hold", async (t) => {
  const { acme, erp } = await startPair(t, { effect: { undo: () => "irreversible" } });
  const order = await acme.delegate("chairs", HOLD);
  await until("the order", () => erp.size);
  await order.revoke();
  await until("the escalation", async () => (await order.refresh()).obligation === "escalated");
  assert.equal(order.view.held, 125000);
});

test("a client that drops its stream does not stop the task being saved", async (t) => {
  const proceed = latch();
  const execute = (controls) => proceed.then(() => orderAndComplete(controls));
  const { acme, gate, supplier } = await startPair(t, { execute });
  const { taskId } = (await acme.delegate("chairs", HOLD)).view;
  await gate.close();
  await until("the stream to close", () => supplier.requests[0].response.closed);
  proceed.open();
  await until(
    "completion",
    async () => (await stateOf(supplier, taskId)) === "TASK_STATE_COMPLETED",
  );
});

test("a task that has outlived its ledger state takes no more messages", async (t) => {
  const first = await startSupplier(t, { execute: async ({ status }) => status("INPUT_REQUIRED") });
  const { id } = (await send(first, TOKEN)).result.task;
  await until(
    "the question",
    async () => (await stateOf(first, id)) === "TASK_STATE_INPUT_REQUIRED",
  );
  const restored = await startSupplier(t, { tasks: first.tasks });
  assert.equal((await send(restored, TOKEN, {}, { taskId: id })).error.code, -32001);
  assert.equal(restored.runs, 0);
});

test("work that fails is undone, even if it came without the extension", async (t) => {
  const undone = latch();
  const execute = async ({ place, work, status }) => (
    await place(work, { item: "chairs" }),
    status("FAILED")
  );
  const supplier = await startSupplier(t, {
    execute,
    effect: { undo: undone.open, verify: undefined },
  });
  await send(supplier, TOKEN, {}, { metadata: undefined });
  assert.deepEqual(await undone, { item: "chairs" });
});

for (const [wire, served] of [
  ["JSON-RPC", {}],
  ["REST", { binding: "HTTP+JSON" }],
  ["0.3 JSON-RPC", { version: "0.3" }],
  ["0.3 REST", { version: "0.3", binding: "HTTP+JSON" }],
]) {
  test(`a stranger's work is refused with 403, which frees its hold, over ${wire}`, async (t) => {
    const { acme, supplier } = await startPair(t, served, { connect: { token: undefined } });
    const { view } = await acme.delegate("chairs", HOLD);
    assert.deepEqual([view.reason, view.released, supplier.runs], ["never_started", 125000, 0]);
  });
}

for (const [what, effect] of [
  ["an undo that returns false", { undo: () => false }],
  ["an undo that returns 0", { undo: () => 0 }],
  ["an undo that returns NaN", { undo: () => NaN }],
  ["an undo that returns a misspelt word", { undo: () => "notyet" }],
  ["an undo that returns a response", { undo: () => new Response(null, { status: 500 }) }],
  ["an undo that returns an error with a fee in it", { undo: () => ({ ok: false, fee: "0 USD" }) }],
  ["a read-back that returns a record", { undo: () => undefined, verify: () => ({ open: true }) }],
]) {
  test(`${what} has failed, and nothing is signed`, async (t) => {
    const supplier = await startSupplier(t, {
      effect: { verify: undefined, ...effect },
      answerWithinMs: 0,
    });
    await send(supplier, TOKEN);
    await until("the order", () => supplier.erp.size);
    await compensate(supplier);
    await until("the failure", () => supplier.errors.length);
    assert.deepEqual(Object.keys(await compensate(supplier)), ["pending"]);
  });
}

test("a repeat whose first task is lost gets that task's id, and runs nothing", async (t) => {
  const first = await startSupplier(t);
  const { id } = (await send(first, TOKEN)).result.task;
  const second = await startSupplier(t, { store: first.store, signer: first.signer });
  const { task } = (await send(second, TOKEN)).result;
  assert.deepEqual([task.id, task.status.state, second.runs], [id, "TASK_STATE_SUBMITTED", 0]);
});
