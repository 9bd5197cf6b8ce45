import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { CapabilityScopeDivergence } from "holdback";
import { connect, resume } from "holdback/mcp";
import { openStore } from "../dist/runtime/node.js";
import { startMcp } from "./support/mcp.js";
import { aborted, HOLD, latch, PATIENCE, startGate, SUPPLIER, until } from "./support/world.js";

const CHAIRS = { name: "procure", arguments: { item: "chairs" } };
const said = (text) => ({ content: [{ type: "text", text }] });

const orderAndReturn = async ({ place, work, item }) => (
  await place(work, { item }),
  said(`ordered ${item}`)
);
const orderAndWait = async (call) => (
  await orderAndReturn(call),
  await aborted(call.work.signal),
  said("too late")
);

async function startPair(t, revision, served, gateOptions) {
  const supplier = await startMcp(t, revision, served);
  const gate = startGate(t, gateOptions);
  const acme = await connect(gate, supplier.url, { token: "buyer.s3cret" });
  return { supplier, gate, acme, erp: supplier.erp };
}

for (const revision of ["mcp", "mcp-2025-11-25"]) {
  describe(revision, () => {
    test("completed work is paid for, and its result is kept", async (t) => {
      const { acme, supplier, gate } = await startPair(t, revision, { tool: orderAndReturn });
      const order = await acme.delegate(CHAIRS, HOLD);
      assert.deepEqual(
        [acme.name, acme.cooperative, order.view.protocol],
        [SUPPLIER, true, revision],
      );
      assert.deepEqual(
        (await order.result(PATIENCE)).output.content,
        said("ordered chairs").content,
      );
      assert.equal((await order.settled(PATIENCE)).spent, 125000);
      supplier.intercept = (_, request) => request.socket.destroy();
      assert.deepEqual((await order.result()).output.content, said("ordered chairs").content);
      assert.deepEqual([...gate.errors, ...supplier.errors], []);
    });

    test("a cancel alone undoes the order", async (t) => {
      const { acme, erp, supplier } = await startPair(t, revision, { tool: orderAndWait });
      const order = await acme.delegate(CHAIRS, HOLD);
      await until("the order", () => erp.size);
      supplier.intercept = (method, request) => method === "tools/call" && request.socket.destroy();
      await order.revoke();
      await until("the undo", () => erp.size === 0);
      supplier.intercept = undefined;
      const view = await order.settled(PATIENCE);
      assert.deepEqual([view.task, view.reason, supplier.errors], ["canceled", "compensated", []]);
    });

    test("an effect that lands after the cancel is undone before the hold closes", async (t) => {
      const [begun, land, erp] = [latch(), latch(), new Map()];
      const apply = async (order, { key }) => (begun.open(), await land, void erp.set(key, order));
      const { acme } = await startPair(t, revision, {
        tool: orderAndReturn,
        erp,
        effect: { apply },
      });
      const order = await acme.delegate(CHAIRS, HOLD);
      await begun;
      await order.revoke();
      assert.equal((await order.result(PATIENCE)).state, "canceled");
      assert.equal(order.view.held, 125000);
      land.open();
      assert.deepEqual([(await order.settled(PATIENCE)).reason, erp.size], ["compensated", 0]);
    });

    test("a tool that fails after ordering is compensated", async (t) => {
      for (const fail of [
        () => ({ ...said("no stock"), isError: true }),
        () => Promise.reject(new Error("no stock")),
      ]) {
        const { acme, erp } = await startPair(t, revision, {
          tool: (call) => orderAndReturn(call).then(fail),
        });
        const view = await (await acme.delegate(CHAIRS, HOLD)).settled(PATIENCE);
        assert.deepEqual([view.task, view.reason, erp.size], ["failed", "compensated", 0]);
      }
    });

    test("a lost reply is sent again by a restarted buyer, and makes one task", async (t) => {
      const lossy = async (url, init) => {
        const response = await fetch(url, init);
        if (init.body?.includes('"tools/call"'))
          throw (await response.text(), new TypeError("lost"));
        return response;
      };
      const { acme, gate, supplier, erp } = await startPair(
        t,
        revision,
        { tool: orderAndReturn },
        { fetch: lossy, worker: false },
      );
      const { id, view } = await acme.delegate(CHAIRS, HOLD);
      assert.equal(view.task, "in_doubt");
      await gate.close();
      const restarted = startGate(t, { store: gate.store, credentials: () => "buyer.s3cret" });
      resume(restarted);
      assert.equal((await (await restarted.get(id)).settled(PATIENCE)).reason, "completed");
      assert.deepEqual([supplier.runs, erp.size], [1, 1]);
    });

    test("another caller can neither cancel nor compensate", async (t) => {
      const { acme, gate, supplier, erp } = await startPair(
        t,
        revision,
        { tool: orderAndWait },
        { worker: false },
      );
      const order = await acme.delegate(CHAIRS, HOLD);
      await until("the order", () => erp.size);
      const rival = startGate(t, { store: gate.store, worker: false });
      await connect(rival, supplier.url, { token: "rival.s3cret" });
      const sent = supplier.requests.length;
      await (await rival.get(order.id)).revoke();
      await until("both attempts", async () => {
        await rival.runDue();
        return ["tasks/cancel", "tools/call"].every((method) =>
          supplier.requests.includes(method, sent),
        );
      });
      assert.deepEqual([(await order.refresh()).held, erp.size], [125000, 1]);
    });

    test("delegated work for a tool that is not guarded is refused before it runs", async (t) => {
      let orders = 0;
      const unguarded = () => (orders++, Promise.reject(new Error("no stock")));
      const { acme } = await startPair(t, revision, { tool: orderAndReturn, unguarded });
      const refused = await acme.delegate({ ...CHAIRS, name: "unguarded" }, HOLD);
      await refused.revoke();
      assert.deepEqual([(await refused.settled(PATIENCE)).released, orders], [125000, 0]);
      const wrapped = await acme.delegate({ ...CHAIRS, name: "logged" }, HOLD);
      assert.equal((await wrapped.settled(PATIENCE)).reason, "completed");
    });

    test("work is resumed with its credentials while the server is down", async (t) => {
      const { acme, gate, supplier, erp } = await startPair(t, revision, { tool: orderAndWait });
      const { id } = await acme.delegate(CHAIRS, HOLD);
      await until("the order", () => erp.size);
      await gate.close();
      supplier.intercept = (_, request) => request.socket.destroy();
      const restarted = startGate(t, { store: gate.store });
      await resume(restarted, supplier.url, { token: "buyer.s3cret" });
      supplier.intercept = undefined;
      const order = await restarted.get(id);
      await order.revoke();
      assert.deepEqual([(await order.settled(PATIENCE)).reason, erp.size], ["compensated", 0]);
    });

    test("an unknown tool, a missing scope and a refused token send nothing", async (t) => {
      const { acme, gate, supplier } = await startPair(t, revision, { tool: orderAndReturn });
      await assert.rejects(acme.delegate({ name: "paint" }, HOLD), /\["procure"\]/);
      const narrow = await connect(gate, supplier.url, {
        token: "buyer.s3cret",
        scopes: "tasks:write",
        require: { cancel: ["tasks:cancel"] },
      });
      await assert.rejects(narrow.delegate(CHAIRS, HOLD), CapabilityScopeDivergence);
      await assert.rejects(connect(startGate(t), supplier.url), /HTTP 401/);
      supplier.intercept = (_, __, response) => response.sendStatus(403);
      assert.equal((await acme.delegate(CHAIRS, HOLD)).view.reason, "never_started");
      assert.equal(supplier.runs, 0);
    });
  });
}

test("work in another delegator's name is refused with 403, which frees its hold", async (t) => {
  const options = { delegator: "https://rival.example" };
  const { acme, supplier } = await startPair(t, "mcp", { tool: orderAndReturn }, options);
  const { view } = await acme.delegate(CHAIRS, HOLD);
  assert.deepEqual([view.reason, supplier.runs], ["never_started", 0]);
});

test("a task's input request is answered", async (t) => {
  const requestedSchema = { type: "object", properties: { colour: { type: "string" } } };
  const tool = async ({ task }) => {
    const { pick } = await task.requireInput({
      pick: { method: "elicitation/create", params: { message: "Which colour?", requestedSchema } },
    });
    return said(`${pick.content.colour} chairs`);
  };
  const { acme } = await startPair(t, "mcp", { tool });
  const order = await acme.delegate(CHAIRS, HOLD);
  assert.equal((await order.result(PATIENCE)).inputRequests.pick.params.message, "Which colour?");
  await order.answer({
    inputResponses: { pick: { action: "accept", content: { colour: "red" } } },
  });
  assert.deepEqual((await order.result(PATIENCE)).output.content, said("red chairs").content);
});

test("a task that has outlived its ledger state takes no answer", async (t) => {
  const requestedSchema = { type: "object", properties: {} };
  const ask = { method: "elicitation/create", params: { message: "Go on?", requestedSchema } };
  const tool = async (call) => (await call.task.requireInput({ ask }), orderAndReturn(call));
  const { acme, supplier, erp } = await startPair(t, "mcp", { tool });
  const order = await acme.delegate(CHAIRS, HOLD);
  await order.result(PATIENCE);
  const store = await openStore(supplier.store);
  await store
    .write([{ sql: "DELETE FROM holdback_ledgers", parameters: [] }])
    .finally(() => store.close());
  const inputResponses = { ask: { action: "accept", content: {} } };
  await assert.rejects(order.answer({ inputResponses }), { code: "not_delivered" });
  assert.deepEqual([supplier.runs, erp.size], [1, 0]);
});

test("a session is kept, and when it expires the work is still compensated", async (t) => {
  const sessions = new Map();
  const { acme, erp, supplier } = await startPair(t, "mcp-2025-11-25", {
    tool: orderAndWait,
    sessions,
  });
  const first = await acme.delegate(CHAIRS, HOLD);
  await until(
    "two polls",
    () => supplier.requests.filter((method) => method === "tasks/get").length >= 2,
  );
  assert.deepEqual([(await first.refresh()).task, sessions.size], ["working", 1]);
  sessions.clear();
  const second = await acme.delegate(CHAIRS, HOLD);
  assert.equal(second.view.task, "working");
  await until("both orders", () => erp.size === 2);
  for (const order of [first, second]) {
    await order.revoke();
    assert.equal((await order.settled(PATIENCE)).reason, "compensated");
  }
  assert.equal(erp.size, 0);
});
