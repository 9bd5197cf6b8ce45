import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { Message, Task, TaskState } from "@a2a-js/sdk";
import { AgentEvent } from "@a2a-js/sdk/server";
import express from "express";
import {
  CapabilityScopeDivergence,
  CompensationUnconfirmedError,
  InvalidInput,
  NotAllowed,
  SigningKey,
} from "holdback";
import {
  aborted,
  HOLD,
  jwt,
  latch,
  listen,
  orderAndComplete,
  PATIENCE,
  startGate,
  startPair,
  startSupplier,
  SUPPLIER,
  until,
} from "./support/world.js";

const texts = ({ parts }) => parts.map((part) => part.content.value);
const methods = (supplier) => supplier.requests.map(({ method }) => method);

test("a misspelt option is refused, and is not taken for an absent one", async (t) => {
  const { acme, gate, supplier } = await startPair(t);
  const { ledger, place } = supplier;
  const order = await acme.delegate("40 chairs", HOLD);
  const authority = { revocationEndpoint: supplier.url, surfaces: [] };
  const surfaces = [{ name: "api", probeUrl: supplier.url, typo: 1 }];
  const mistakes = [
    () => startGate(t, { typo: 1 }),
    () => gate.connect(supplier.url, { typo: 1 }),
    () => gate.holds({ typo: 1 }),
    () => acme.delegate("10 desks", { ...HOLD, typo: 1 }),
    () => acme.delegate("10 desks", { ...HOLD, authority: { ...authority, typo: 1 } }),
    () => acme.delegate("10 desks", { ...HOLD, authority: { ...authority, surfaces } }),
    () => order.settled({ typo: 1 }),
    () => order.rule("keep", { typo: 1 }),
    () => order.rekey({ typo: 1 }),
    () => startSupplier(t, { typo: 1 }),
    () => ledger.effect("shipment", { typo: 1 }),
    () => ledger.onward(gate, { typo: 1 }),
    () => place({ id: order.id }, {}, { typo: 1 }),
  ];
  for (const mistake of mistakes) {
    await assert.rejects(async () => mistake(), {
      name: "InvalidInput",
      message: /^"typo" is not/,
    });
  }
  assert.equal((await gate.holds()).length, 1);
});

const WIRES = [
  ["a JSON-RPC stream", {}, {}],
  ["JSON-RPC polling", {}, { updates: "poll" }],
  ["a REST stream", { binding: "HTTP+JSON" }, {}],
  ["REST polling", { binding: "HTTP+JSON" }, { updates: "poll" }],
  ["0.3 JSON-RPC", { version: "0.3" }, {}],
  ["0.3 REST", { version: "0.3", binding: "HTTP+JSON" }, {}],
];

for (const [wire, served, connect] of WIRES) {
  test(`completed work is paid for, over ${wire}`, async (t) => {
    const { acme, gate } = await startPair(
      t,
      { ...served, execute: orderAndComplete },
      { connect },
    );
    const order = await acme.delegate("40 chairs", HOLD);
    const { state, task } = await order.result(PATIENCE);
    assert.equal(state, "completed");
    assert.equal(task.status.state, TaskState.TASK_STATE_COMPLETED);
    assert.deepEqual(texts(task.artifacts[0]), ["ordered"]);
    assert.equal((await order.settled(PATIENCE)).spent, 125000);
    await assert.rejects(order.revoke(), NotAllowed);
    assert.deepEqual(gate.errors, []);
  });

  test(`cancelled work is undone and keeps its partial artifacts, over ${wire}`, async (t) => {
    const execute = async ({ place, work, artifact }) => {
      artifact("half a ");
      artifact("quote", true);
      await place(work, {});
      await aborted(work.signal);
    };
    const { acme, erp, supplier } = await startPair(t, { ...served, execute }, { connect });
    const order = await acme.delegate("40 chairs", HOLD);
    await until("the order", () => erp.size);
    assert.equal((await order.revoke("changed our minds")).held, 125000);
    const view = await order.settled(PATIENCE);
    assert.deepEqual([view.reason, view.released, erp.size], ["compensated", 125000, 0]);
    const { state, task } = await order.result(PATIENCE);
    assert.equal(state, "canceled");
    assert.deepEqual(texts(task.artifacts[0]), ["half a ", "quote"]);
    await until("the streams to close", () =>
      supplier.requests.every(({ response }) => response.closed),
    );
  });

  test(`a question is answered, over ${wire}`, async (t) => {
    const execute = async ({ request, status, artifact, text }) => {
      if (!request.task) return status("INPUT_REQUIRED", "Which colour?");
      artifact(`${text} chairs`);
      status("COMPLETED");
    };
    const { acme } = await startPair(t, { ...served, execute }, { connect });
    const order = await acme.delegate("chairs", HOLD);
    const asked = await order.result(PATIENCE);
    assert.equal(asked.state, "interrupted");
    assert.deepEqual(texts(asked.task.status.message), ["Which colour?"]);
    await order.answer("red");
    assert.deepEqual(texts((await order.result(PATIENCE)).task.artifacts[0]), ["red chairs"]);
  });
}

test("a stream is read without polling", async (t) => {
  const frozen = Date.now();
  const { acme, supplier } = await startPair(
    t,
    { execute: orderAndComplete },
    { clock: () => frozen },
  );
  await (await acme.delegate("chairs", HOLD)).result(PATIENCE);
  assert.deepEqual(methods(supplier), ["SendStreamingMessage"]);
});

test("a push notification settles the hold, and a forged one does not", async (t) => {
  const app = express();
  const { url } = await listen(t, app);
  const proceed = latch();
  const execute = async (controls) => proceed.then(() => orderAndComplete(controls));
  const webhook = { url: `${url}/push`, secret: "sixteen or more bytes" };
  const { acme, gate } = await startPair(t, { execute }, { webhook, worker: false });
  app.post(
    "/push",
    express.raw({ type: "*/*" }),
    async ({ originalUrl, headers, body }, response) => {
      const answer = await gate.receivePush(
        new Request(url + originalUrl, { method: "POST", headers, body }),
      );
      response.sendStatus(answer.status);
    },
  );
  const order = await acme.delegate("chairs", { ...HOLD, id: "order-1" });

  const notify = async (token, state) => {
    const body = JSON.stringify({ statusUpdate: { taskId: order.view.taskId, status: { state } } });
    const headers = { "x-a2a-notification-token": token };
    return (await fetch(webhook.url, { method: "POST", headers, body })).status;
  };
  // As every SDK derives it.
  const token = "b3JkZXItMQ==.9437e9eaded8610fbf7ea83a4d4cc66c5e8b0c6b31a53f5e04ec095d7b5f7ef5";
  assert.equal(await notify(token, "TASK_STATE_WORKING"), 204);
  for (const forged of ["guess?", token.replace("MQ", "Mg"), token.slice(0, -1)]) {
    assert.equal(await notify(forged, "TASK_STATE_COMPLETED"), 401);
  }
  assert.equal((await order.refresh()).held, 125000);

  proceed.open();
  assert.equal((await order.settled(PATIENCE)).reason, "completed");
  assert.deepEqual(texts((await order.result()).task.artifacts[0]), ["ordered"]);
});

test("a follow-up is a new delegation in the same context", async (t) => {
  const seen = [];
  const execute = async ({ request, status }) => (
    seen.push(request.userMessage),
    status("COMPLETED")
  );
  const { acme } = await startPair(t, { execute });
  const first = await acme.delegate(
    Message.fromJSON({ parts: [{ data: { chairs: 40 } }], metadata: { team: "ops" } }),
    HOLD,
  );
  await first.result(PATIENCE);
  const second = await first.followUp("and desks", { hold: "10 USD" });
  await second.result(PATIENCE);
  assert.notEqual(second.view.taskId, first.view.taskId);
  assert.equal(seen[0].metadata.team, "ops");
  assert.equal(seen[1].contextId, seen[0].contextId);
  assert.deepEqual(seen[1].referenceTaskIds, [first.view.taskId]);
});

test("a token that cannot see the task through sends and holds nothing", async (t) => {
  const card = {
    securityRequirements: [{ schemes: { oauth: { list: ["tasks:read", "tasks:write"] } } }],
  };
  const hops = [
    { name: "orchestrator", scopes: ["tasks:read", "tasks:write"] },
    { name: "planner", scopes: ["tasks:write"] },
  ];
  const connect = { token: jwt({ sub: "buyer", scope: "tasks:write" }), hops };
  const { acme, gate, supplier } = await startPair(t, { card }, { connect });
  await assert.rejects(acme.delegate("chairs", { ...HOLD, key: "req-1" }), (error) => {
    assert.ok(error instanceof CapabilityScopeDivergence);
    assert.deepEqual(error.missing, ["tasks:read"]);
    assert.match(error.message, /planner/);
    return true;
  });
  assert.deepEqual([await gate.find("req-1"), supplier.requests], [undefined, []]);
});

test("the hold outlives an outage and a restart, and no token is stored", async (t) => {
  const { acme, gate, supplier, erp } = await startPair(
    t,
    {},
    { connect: { token: "\uFEFFBearer buyer.s3cret\r\n" } },
  );
  const order = await acme.delegate("chairs", { ...HOLD, key: "req-1" });
  await until("the order", () => erp.size);
  supplier.intercept = (_, request) => request.socket.destroy();
  await order.revoke();
  await until(
    "the failure",
    async () => (await order.refresh()).obligation === "compensation_unconfirmed",
  );
  await assert.rejects(order.settled({ timeoutMs: 10 }), CompensationUnconfirmedError);
  assert.deepEqual([order.view.held, erp.size], [125000, 1]);
  await gate.close();

  supplier.intercept = undefined;
  const stranger = startGate(t, { store: gate.store });
  const unaided = await stranger.find("req-1");
  await unaided.retry();
  await until("the reason", async () => /no credential/.test((await unaided.refresh()).lastError));
  await stranger.close();

  const credentials = (peer) =>
    peer.supplier === SUPPLIER && {
      token: "buyer.s3cret",
      controlToken: async () => "buyer.c0ntrol",
    };
  const resumed = await startGate(t, { store: gate.store, credentials }).get(order.id);
  await resumed.retry();
  assert.deepEqual([(await resumed.settled(PATIENCE)).reason, erp.size], ["compensated", 0]);
  assert.equal(supplier.requests[0].authorization, "Bearer buyer.s3cret");
  assert.equal(supplier.requests.at(-1).authorization, "Bearer buyer.c0ntrol");
  for (const file of [gate.store, `${gate.store}-wal`]) {
    assert.doesNotMatch(readFileSync(file, "latin1"), /s3cret|c0ntrol/);
  }
});

test("a lost reply is recovered, with one task and one order", async (t) => {
  let lost = 0;
  const lossy = async (url, init) => {
    const response = await fetch(url, init);
    if (init.method === "POST" && lost++ === 0)
      throw new TypeError("fetch failed for buyer.s3cret");
    return response;
  };
  const { acme, supplier, erp } = await startPair(
    t,
    { execute: orderAndComplete },
    { fetch: lossy },
  );
  const order = await acme.delegate("chairs", HOLD);
  assert.equal(order.view.task, "in_doubt");
  assert.doesNotMatch(order.view.lastError, /s3cret/);
  assert.equal((await order.settled(PATIENCE)).reason, "completed");
  assert.deepEqual([supplier.runs, erp.size], [1, 1]);
});

test("a send that is refused for its token releases the hold", async (t) => {
  const { acme, supplier } = await startPair(t);
  supplier.intercept = (_, __, response) => response.sendStatus(401);
  const { view } = await acme.delegate("chairs", HOLD);
  assert.deepEqual([view.task, view.reason, view.released], ["rejected", "never_started", 125000]);
});

test("a redirect is not followed, and an endless body is not read", async (t) => {
  const elsewhere = await startSupplier(t);
  const { acme, supplier } = await startPair(t, {}, { worker: false });
  supplier.intercept = (_, __, response) => (
    response.redirect(307, `${elsewhere.url}/agent`),
    true
  );
  assert.equal((await acme.delegate("chairs", HOLD)).view.reason, "never_started");
  assert.deepEqual(elsewhere.requests, []);
  supplier.intercept = (_, __, response) => (response.write(" ".repeat(17 * 2 ** 20)), true);
  assert.match((await acme.delegate("chairs", HOLD)).view.lastError, /over the limit/);
});

test("abandoning a wait does not abandon the delegation", async (t) => {
  const proceed = latch();
  const { acme } = await startPair(t, {
    execute: (controls) => proceed.then(() => orderAndComplete(controls)),
  });
  const order = await acme.delegate("chairs", HOLD);
  await assert.rejects(order.result({ signal: AbortSignal.timeout(10) }), { name: "TimeoutError" });
  await assert.rejects(order.result({ timeoutMs: 10 }), { code: "timeout" });
  proceed.open();
  assert.equal((await order.settled(PATIENCE)).reason, "completed");
});

test("a supplier without the extension is settled by a ruling", async (t) => {
  const execute = async ({ request, bus }) => {
    const task = {
      id: request.taskId,
      contextId: request.contextId,
      status: { state: "TASK_STATE_INPUT_REQUIRED" },
    };
    bus.publish(AgentEvent.task(Task.fromJSON(task)));
  };
  const signer = await SigningKey.generate("ES256");
  const { acme, supplier } = await startPair(
    t,
    { plain: true, execute },
    { oversight: signer.publicJwk },
  );
  supplier.intercept = (method, { body }, response) =>
    method === "CancelTask" &&
    response.json({
      jsonrpc: "2.0",
      id: body.id,
      result: { id: body.params.id, status: { state: "TASK_STATE_CANCELED" } },
    });
  const order = await acme.delegate("chairs", HOLD);
  await order.revoke();
  await until("the cancel", async () => (await order.refresh()).task === "canceled");
  assert.equal(order.view.held, 125000);

  const ruling = { by: "ops", reason: "the order stands", amount: "300.00 USD" };
  await assert.rejects(order.rule("keep", { ...ruling, signer: await SigningKey.generate() }));
  const view = await order.rule("keep", { ...ruling, signer });
  assert.deepEqual([view.reason, view.spent, view.released], ["ruled_kept", 30000, 95000]);
  assert.equal(supplier.runs, 1);
});

test("pinned keys are not refreshed from the card, until rekey", async (t) => {
  const keys = (await SigningKey.generate()).publicJwk;
  const { acme, supplier, erp } = await startPair(t, {}, { connect: { keys } });
  const order = await acme.delegate("chairs", HOLD);
  await until("the order", () => erp.size);
  await order.revoke();
  await until("the refusal", async () =>
    (await order.records()).some(({ event }) => /refused/.test(event)),
  );
  assert.equal((await order.refresh()).held, 125000);
  await order.rekey({ keys: supplier.signer.publicJwk });
  await order.retry();
  assert.equal((await order.settled(PATIENCE)).reason, "compensated");
});

test("manual settlement waits for accept, which may name less", async (t) => {
  const { acme } = await startPair(t, { execute: orderAndComplete });
  const order = await acme.delegate("chairs", { ...HOLD, settle: "manual" });
  await order.result(PATIENCE);
  await assert.rejects(order.accept("1000.00 EUR"), InvalidInput);
  const view = await order.accept("1000.00 USD");
  assert.deepEqual([view.spent, view.released], [100000, 25000]);
});

test("a dead supplier does not starve a live one", async (t) => {
  const {
    acme: dead,
    gate,
    supplier,
  } = await startPair(t, { issuer: "https://dead.example" }, { connect: { updates: "poll" } });
  supplier.intercept = (method) => method !== "SendMessage";
  const frozen = await Promise.all(Array.from({ length: 70 }, () => dead.delegate("chairs", HOLD)));
  await Promise.all(frozen.map((order) => order.revoke()));
  const live = await startSupplier(t);
  const order = await (
    await gate.connect(live.url, { token: "buyer.s3cret" })
  ).delegate("desks", HOLD);
  await order.revoke();
  await order.settled(PATIENCE);
  const hanging = supplier.requests.filter(
    ({ method, response }) => method !== "SendMessage" && !response.closed,
  );
  assert.ok(hanging.length > 0 && hanging.length < 64, `${hanging.length} requests hang`);
});

test("bad input is refused with its cause", async (t) => {
  const { acme, gate, supplier } = await startPair(t);
  await assert.rejects(acme.delegate("chairs", { hold: 12.5 }), /as text/);
  await assert.rejects(acme.delegate({ parts: [{ text: "chairs" }] }, HOLD), /Message.fromJSON/);
  await assert.rejects(acme.delegate("chairs", { ...HOLD, skill: "paint" }), /procure/);
  await assert.rejects(
    acme.delegate("chairs", { ...HOLD, deadline: new Date("soon") }),
    /not a valid date/,
  );
  await assert.rejects(gate.connect(supplier.url, { updates: "push" }), /stream or poll/);
  await assert.rejects(gate.connect("supplier.example"), /https:\/\//);
  await assert.rejects(gate.connect(`${supplier.url}/nowhere`), /HTTP 404/);
  assert.deepEqual(supplier.requests, []);
});

test("an advisory shortfall is admitted, with one warning", async (t) => {
  const warn = t.mock.method(console, "warn", () => undefined);
  const connect = { scopes: "write", require: { get: ["read"] } };
  const { acme } = await startPair(t, { version: "0.3" }, { connect });
  await acme.delegate("chairs", HOLD);
  await acme.delegate("desks", HOLD);
  assert.equal(warn.mock.callCount(), 1);
  assert.match(warn.mock.calls[0].arguments[0], /read/);
});

test("work is cancelled with the token that sent it, whoever has connected since", async (t) => {
  const { acme, gate, supplier, erp } = await startPair(t);
  const order = await acme.delegate("chairs", HOLD);
  await until("the order", () => erp.size);
  await gate.connect(supplier.url, { token: "rival.s3cret" });
  await order.revoke();
  assert.match((await order.explain()).join(), /receipt/);
  assert.equal((await order.settled(PATIENCE)).reason, "compensated");
  assert.equal((await order.timeline()).idempotency_key, order.id);
});

test("an object is sent as data, and a message keeps its context but may name no task", async (t) => {
  const seen = [];
  const execute = async ({ request, status }) => (
    seen.push(request.userMessage),
    status("COMPLETED")
  );
  const { acme } = await startPair(t, { execute });
  const message = (fields) => Message.fromJSON({ parts: [{ text: "chairs" }], ...fields });
  await (await acme.delegate({ chairs: 40 }, HOLD)).result(PATIENCE);
  await (await acme.delegate(message({ contextId: "office" }), HOLD)).result(PATIENCE);
  await assert.rejects(acme.delegate(message({ taskId: "t-1" }), HOLD), InvalidInput);
  assert.deepEqual(seen[0].parts[0].content, { $case: "data", value: { chairs: 40 } });
  assert.deepEqual([seen[1].contextId, seen.length], ["office", 2]);
});

test("a token response is taken as its token, and what is no token is never sent", async (t) => {
  const response = { access_token: "buyer.s3cret", token_type: "Bearer" };
  const { gate, supplier } = await startPair(t);
  const order = async (token) => (await gate.connect(supplier.url, { token })).delegate("a", HOLD);
  for (const token of [response, JSON.stringify(response), async () => response])
    await order(token);
  for (const token of [() => undefined, { error: "invalid_grant" }]) {
    await assert.rejects(order(token), InvalidInput);
  }
  const down = new Error("the issuer is down");
  await assert.rejects(
    order(() => Promise.reject(down)),
    down,
  );
  const sent = new Set(supplier.requests.map(({ authorization }) => authorization));
  assert.deepEqual([[...sent], (await gate.holds()).length], [["Bearer buyer.s3cret"], 3]);
});

test("a token that is refused gives way to the callback's", async (t) => {
  const { acme, supplier, erp } = await startPair(t, {}, { credentials: () => "buyer.fresh" });
  const order = await acme.delegate("chairs", HOLD);
  await until("the order", () => erp.size);
  supplier.intercept = (_, { headers }, response) =>
    headers.authorization.endsWith("s3cret") && response.sendStatus(401);
  await order.revoke();
  assert.equal((await order.settled(PATIENCE)).reason, "compensated");
});

test("with no worker, a delegation is moved along while it is awaited", async (t) => {
  const options = { worker: false, connect: { updates: "poll" } };
  const { acme, erp } = await startPair(t, {}, options);
  const order = await acme.delegate("chairs", HOLD);
  await until("the order", () => erp.size);
  await order.revoke();
  assert.deepEqual([(await order.settled(PATIENCE)).reason, erp.size], ["compensated", 0]);
});

test("a send is cut at its time limit, and keeps its hold", async (t) => {
  const { acme, supplier } = await startPair(t, {}, { worker: false });
  supplier.intercept = () => true;
  const { view } = await acme.delegate("chairs", { ...HOLD, sendWithinMs: 1500 });
  assert.deepEqual([view.task, view.held], ["in_doubt", 125000]);
  await until("the connection to close", () => supplier.requests.every((it) => it.response.closed));
});

test("a signal aborts a call before its hold is saved, and after that only ends the wait", async (t) => {
  const { acme, gate, supplier } = await startPair(t);
  const [early, late] = [new AbortController(), new AbortController()];
  const token = () => (early.abort(), new Promise(() => undefined));
  const slow = await gate.connect(supplier.url, { token });
  const aborting = slow.delegate("chairs", { ...HOLD, signal: early.signal });
  await assert.rejects(aborting, { name: "AbortError" });
  assert.deepEqual(await gate.holds(), []);

  supplier.intercept = () => late.abort();
  const order = await acme.delegate("chairs", { ...HOLD, signal: late.signal });
  await until("the send's outcome", async () => (await order.refresh()).task === "working");
});

test("a supplier that has moved takes its open holds along, on the user's word", async (t) => {
  const { acme, gate, supplier, erp } = await startPair(t);
  const order = await acme.delegate("chairs", HOLD);
  await until("the order", () => erp.size);
  supplier.server.close().closeAllConnections();
  const { store, signer, tasks } = supplier;
  const moved = await startSupplier(t, { store, signer, tasks, erp });
  await gate.connect(moved.url, { token: "buyer.s3cret", movedFrom: acme.endpoint });
  await order.revoke();
  assert.deepEqual([(await order.settled(PATIENCE)).reason, erp.size], ["compensated", 0]);
});

test("a worker that is stopped can be started again, but not twice at once", async (t) => {
  const gate = startGate(t, { worker: false });
  const stop = new AbortController();
  const running = gate.run(stop.signal);
  await assert.rejects(gate.runDue(), NotAllowed);
  stop.abort();
  await running;
  assert.equal(await gate.runDue(), undefined);
});
