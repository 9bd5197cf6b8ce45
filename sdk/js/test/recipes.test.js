import assert from "node:assert/strict";
import { test } from "node:test";
import { Task } from "@a2a-js/sdk";
import { AgentEvent } from "@a2a-js/sdk/server";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import express from "express";
import { CompensationUnconfirmedError, InvalidInput, NotApplied, Recipe } from "holdback";
import * as mcp from "holdback/mcp";
import { z } from "zod";
import { Books, startOverseenGate } from "./support/books.js";
import {
  aborted,
  defer,
  HOLD,
  latch,
  listen,
  PATIENCE,
  startPair,
  startSupplier,
  until,
} from "./support/world.js";

const MANUAL = { ...HOLD, settle: "manual" };
const closeOf = ({ reason, basis, spent }) => [reason, basis, spent];

/** The item "lost" is ordered, and its answer never comes. */
function guarded(t, more = {}) {
  const [gate, books] = [startOverseenGate(t), new Books()];
  const place = gate.effect("order", {
    supplier: "https://shop.example",
    call({ item }, { key }) {
      const order = books.place(item, key);
      if (item === "lost") throw new RangeError("Bearer s3cret");
      return order;
    },
    ...books.steps,
    ...more,
  });
  return { gate, books, place };
}

/** A `fetch` that loses the answer to a request for the item "lost", once the supplier has acted. */
async function lossy(url, init) {
  const response = await fetch(url, init);
  if (!String(init?.body).includes('"lost"')) return response;
  await response.text();
  throw new TypeError("terminated");
}

test("a guarded function is paid for at its price, once for each business key", async (t) => {
  const { books, place } = guarded(t, { price: () => "900.00 USD" });
  const order = await place({ item: "chairs" }, { ...HOLD, key: "req-812" });
  assert.deepEqual(await order.result(PATIENCE), { state: "completed", output: books.orders[0] });
  assert.deepEqual(closeOf(await order.settled(PATIENCE)), ["completed", "observed", 90000]);
  assert.equal((await place({ item: "chairs" }, { ...HOLD, key: "req-812" })).id, order.id);
  assert.deepEqual(books.standing, ["chairs"]);
});

test("a call that throws is looked for, and only onError gets the exception", async (t) => {
  const { gate, books, place } = guarded(t);
  await place({ item: "chairs" }, HOLD);
  const order = await place({ item: "lost" }, HOLD);
  assert.equal((await order.settled(PATIENCE)).reason, "completed");
  assert.deepEqual((await order.result()).output, books.orders[1]);
  assert.deepEqual(
    gate.errors.map(({ message, cause }) => [message, cause.message]),
    [["order's call failed: RangeError", "Bearer s3cret"]],
  );
  assert.doesNotMatch(JSON.stringify(await order.records()), /s3cret/);
});

for (const [way, steps] of Object.entries({
  NotApplied: { call: () => Promise.reject(new NotApplied()) },
  refused: { call: () => ({ error: "no capacity" }), refused: ({ error }) => Boolean(error) },
})) {
  test(`${way} frees the hold`, async (t) => {
    const order = await guarded(t, steps).place({ item: "chairs" }, HOLD);
    assert.deepEqual(closeOf(await order.settled(PATIENCE)), ["never_started", "observed", 0]);
  });
}

test("an undo has its own key, and the read-back may leave a fee", async (t) => {
  const verify = ({ id }) => books.get(id).cancelled && { fee: "25.00 USD" };
  const { books, place } = guarded(t, { verify });
  const order = await place({ item: "chairs" }, { ...MANUAL, feeCap: "25.00 USD" });
  await order.revoke();
  assert.deepEqual(closeOf(await order.settled(PATIENCE)), ["compensated", "observed", 2500]);
  assert.equal(books.cancels.length, 1);
  assert.notEqual(books.cancels[0], books.orders[0].reference);
});

test("a call is told to stop at its time limit, and a lease then frees the hold", async (t) => {
  const stopped = latch();
  const call = ({ item }, { key, signal }) =>
    item === "chairs" ? books.place(item, key) : aborted(signal).then(stopped.open).then(latch);
  const { books, place } = guarded(t, { call, fence: undefined, leaseMs: 100 });
  await place({ item: "chairs" }, HOLD);
  const order = await place({ item: "desks" }, { ...HOLD, sendWithinMs: 2000 });
  await stopped;
  const { basis, released } = await order.settled(PATIENCE);
  assert.deepEqual([basis, released], ["assumed", 125000]);
});

test("a vendor's dates and big integers reach the store", async (t) => {
  const { place } = guarded(t, { call: () => ({ id: 2n ** 64n, at: new Date(0) }) });
  const { output } = await (await place({}, HOLD)).result(PATIENCE);
  assert.deepEqual(output, { id: "18446744073709551616", at: "1970-01-01T00:00:00.000Z" });
});

test("a bad declaration is refused, and leaves the gate working", async (t) => {
  const { gate, place } = guarded(t);
  const sound = { supplier: "https://shop.example", call() {} };
  for (const fault of [
    { lease: 1 },
    { leaseMs: NaN },
    { find: [] },
    { supplier: 7 },
    { call: undefined },
  ]) {
    assert.throws(() => gate.effect("other", { ...sound, ...fault }), InvalidInput);
  }
  assert.throws(() => gate.effect("order", sound), /already has/);
  assert.throws(() => new Recipe("acme", sound), InvalidInput);
  await assert.rejects(gate.effect("blind", { ...sound, undo() {} })({}, HOLD), /no verify/);
  assert.equal((await place({ item: "chairs" }, HOLD)).view.reason, "completed");
});

test("a stock A2A agent's lost order is undone, and its steps hear of the task", async (t) => {
  const books = new Books();
  const agent = await startSupplier(t, {
    plain: true,
    execute({ request: { taskId: id, contextId, userMessage }, bus, text }) {
      const data = books.place(text, userMessage.metadata["holdback/key"]);
      const artifacts = [{ artifactId: "order", parts: [{ data }] }];
      const status = { state: "TASK_STATE_COMPLETED" };
      bus.publish(AgentEvent.task(Task.fromJSON({ id, contextId, status, artifacts })));
    },
  });
  const heard = [];
  const done = (_, context) => heard.push(context) > 0;
  const recipe = new Recipe("acme", { ...books.steps, done });
  const gate = startOverseenGate(t, { fetch: lossy });
  const acme = await gate.connect(agent.url, { recipe, updates: "poll" });

  const { taskId } = await (await acme.delegate("chairs", HOLD)).settled(PATIENCE);
  const [{ request, result, ...first }] = heard;
  assert.deepEqual([first.taskId, result.task.id], [taskId, taskId]);
  assert.equal(request.message.parts[0].text, "chairs");

  const order = await acme.delegate("lost", MANUAL);
  await order.revoke();
  assert.deepEqual(closeOf(await order.settled(PATIENCE)), ["compensated", "observed", 0]);
  assert.deepEqual([books.standing, books.cancels.length], [["chairs"], 1]);
});

async function startStockTool(t, books) {
  const handler = createMcpHandler(() => {
    const server = new McpServer({ name: "acme", version: "1" });
    const inputSchema = z.object({ item: z.string(), reference: z.string() });
    server.registerTool("buy", { inputSchema }, ({ item, reference }) => ({
      content: [{ type: "text", text: JSON.stringify(books.place(item, reference)) }],
    }));
    return server;
  });
  defer(t, handler.close);
  const app = express().post("/", express.text({ type: "*/*" }), async (request, response) => {
    const { method, headers, body } = request;
    const answer = await handler.fetch(new Request("http://127.0.0.1/", { method, headers, body }));
    response.writeHead(answer.status, Object.fromEntries(answer.headers)).end(await answer.text());
  });
  return (await listen(t, app)).url;
}

for (const [way, restart] of Object.entries({
  resume: async (t, store, url, recipe) => {
    const gate = startOverseenGate(t, { store, worker: false });
    await mcp.resume(gate, url, { recipe });
    return gate;
  },
  "the gate's recipes": (t, store, _, recipe) =>
    startOverseenGate(t, { store, recipes: [recipe], credentials: () => ({}) }),
})) {
  test(`a stock MCP tool's lost order is found after a restart, with ${way}`, async (t) => {
    const books = new Books();
    const url = await startStockTool(t, books);
    const first = startOverseenGate(t, { fetch: lossy, worker: false });
    const acme = await mcp.connect(first, url, {
      recipe: new Recipe("acme", { key: "reference" }),
    });
    const buy = (item) => acme.delegate({ name: "buy", arguments: { item } }, HOLD);
    await (await buy("chairs")).settled(PATIENCE);
    const { id, view } = await buy("lost");
    assert.equal(view.held, 125000);
    await first.close();

    const mended = new Recipe("acme", { key: "reference", ...books.steps });
    const order = await (await restart(t, first.store, url, mended)).get(id);
    assert.deepEqual(closeOf(await order.settled(PATIENCE)), ["completed", "observed", 125000]);
    assert.deepEqual(books.standing, ["chairs", "lost"]);
  });
}

test("revokeOnStop revokes a call in flight, which goes on and is then undone", async (t) => {
  const [stop, answer] = [new AbortController(), latch()];
  async function call({ item }, { key, signal }) {
    stop.abort(new Error("stop"));
    await answer;
    signal.throwIfAborted();
    return books.place(item, key);
  }
  const { gate, books, place } = guarded(t, { call, fence: undefined });
  const terms = { ...HOLD, key: "req-812", signal: stop.signal, revokeOnStop: true };
  await assert.rejects(place({ item: "chairs" }, terms), { message: "stop" });
  const order = await gate.find("req-812");
  assert.equal(order.view.held, 125000);
  assert.notEqual(order.view.obligation, "open");
  answer.open();
  assert.equal((await order.settled(PATIENCE)).reason, "compensated");
  assert.deepEqual([books.orders.length, books.standing], [1, []]);
});

for (const wait of ["result", "settled"]) {
  test(`revokeOnStop revokes when ${wait} is aborted, and not when it times out`, async (t) => {
    const { acme, erp } = await startPair(t);
    const kept = await acme.delegate("desks", HOLD);
    const order = await acme.delegate("chairs", { ...HOLD, revokeOnStop: true });
    await until("the orders", () => erp.size === 2);
    await assert.rejects(order.settled({ timeoutMs: 1 }), CompensationUnconfirmedError);
    assert.equal((await order.refresh()).obligation, "open");

    const stop = new AbortController();
    const waits = [kept, order].map((each) => each[wait]({ signal: stop.signal }));
    stop.abort();
    await Promise.all(waits.map((each) => assert.rejects(each, { name: "AbortError" })));
    assert.deepEqual(closeOf(await order.settled(PATIENCE)), ["compensated", "signed", 0]);
    assert.deepEqual([(await kept.refresh()).obligation, erp.size], ["open", 1]);
  });
}

test("revokeOnStop leaves work that was paid for", async (t) => {
  const { gate, books, place } = guarded(t);
  const order = await place({ item: "chairs" }, { ...HOLD, revokeOnStop: true });
  await assert.rejects(order.result({ signal: AbortSignal.abort() }), { name: "AbortError" });
  assert.deepEqual([order.view.reason, books.standing, gate.errors], ["completed", ["chairs"], []]);
});
