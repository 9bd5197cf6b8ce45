import assert from "node:assert/strict";
import { test } from "node:test";
import {
  admission,
  CompensationUnconfirmedError,
  CorruptState,
  engine,
  EvidenceRefused,
  evidence,
  gate,
  InvalidInput,
  ledger,
  money,
  timeline,
  TooLarge,
} from "holdback/core";
import { replay } from "./support/replay.js";
import { scenarios } from "./support/scenarios.js";

// The component starts on first use, so this sees the memory of every instance.
const memories = [];
WebAssembly.Instance = class extends WebAssembly.Instance {
  constructor(...args) {
    super(...args);
    if (this.exports.memory) memories.push(this.exports.memory);
  }
};

const NOW = 1_798_192_000_000;
const TERMS = {
  protocol: "a2a",
  endpoint: "https://supplier.example/agent",
  delegator: "https://buyer.example",
  supplier: "https://supplier.example",
  class: "lookup",
  amount: Number.MAX_SAFE_INTEGER,
  currency: "USD",
  options: { exemption: "read_only" },
};

for (const [name, scenario] of scenarios()) {
  test(`scenario ${name}`, () => assert.deepEqual(replay(scenario).failures, []));
}

test("the replay notices an expectation that is not met", () => {
  const [, scenario] = scenarios()[0];
  const steps = [{ at: 1, do: "submit", expect: { held: 1, due: ["cancel"], not_due: ["send"] } }];
  assert.equal(replay({ ...scenario, steps }).failures.length, 3);
});

test("a step is plain JSON: numbers, and the store's spelling of each state", () => {
  const opened = gate.open(TERMS, NOW);
  const step = gate.submit(opened.state, NOW);
  const { view, actions, wakeAt } = JSON.parse(JSON.stringify(step));
  assert.deepEqual([view.task, view.held, view.openedAt], ["in_doubt", TERMS.amount, NOW]);
  assert.equal(actions[0].detail.message.messageId, view.id);
  assert.ok(wakeAt > NOW);
  assert.notEqual(gate.open(TERMS, NOW).view.id, view.id);
  const lines = [...opened.records, ...step.records].map(({ line }) => line);
  assert.equal(evidence.verifyTrail(step.state, lines), lines.length);
  assert.equal(timeline.metrics([timeline.row(step.state)]).rows, 1);
});

test("admission, money and the ledger cross the boundary", () => {
  const card = { url: TERMS.endpoint, security: [{ oauth: ["read", "write"] }] };
  const { prepared } = admission.prepare(JSON.stringify(card));
  const { verdict, missing } = admission.check(prepared, { scopes: "write" }, {}, NOW);
  assert.deepEqual([verdict, missing], ["refused", ["read"]]);
  assert.deepEqual(admission.attenuate(prepared, { scopes: "admin write read" }, {}, NOW), [
    "read",
    "write",
  ]);
  assert.deepEqual(money.parse("1250 JPY"), { minorUnits: 1250, currency: "JPY" });
  assert.equal(money.format({ minorUnits: 1250, currency: "KWD" }), "1.250 KWD");

  const home = { ledger: ledger.mintId() };
  const { state } = ledger.admit(undefined, home, { delegator: "buyer", taskId: "t-1" }, NOW);
  const begun = ledger.begin(state, home, { kind: "po", arguments: "{}", leaseMs: 1000 }, NOW);
  assert.deepEqual(
    ledger.effects(begun.state, NOW).map(({ status, detail }) => [status, detail.lease_ends_at]),
    [["in_doubt", NOW + 1000]],
  );
});

test("a host gets the send as a whole request, and can say that it did not start", () => {
  const { state } = gate.submit(gate.open(TERMS, NOW).state, NOW);
  const { request } = gate.request(state, "send", { parts: [{ text: "chairs" }] });
  assert.deepEqual(JSON.parse(request.body).params.message.parts, [{ text: "chairs" }]);
  const outcome = { ticket: "send", body: "no token" };
  assert.equal(gate.report(state, outcome, {}, NOW).view.held, TERMS.amount);
  const { view } = gate.report(state, outcome, { failure: "unsendable" }, NOW);
  assert.equal(view.reason, "never_started");
});

test("the engine asks for rows, and then gives its writes and its reply", () => {
  const config = { store: { kind: "key_value" } };
  const input = { command: { buyer: { set_budget: { name: "q4", limit: "5 USD" } } }, now: NOW };
  const [{ id }] = engine.run(config, input).reads;
  const { writes, reply } = engine.run(config, { ...input, rows: { [id]: [] } });
  assert.deepEqual([writes.batch.expect[0].value, reply.available], [null, 500]);
  assert.equal(engine.run(config, { now: NOW }).error.code, "invalid_input");
});

test("errors are typed", () => {
  const { state } = gate.open(TERMS, NOW);
  assert.throws(() => gate.release(state, NOW), CompensationUnconfirmedError);
  assert.throws(() => gate.present(state, "a.b.c", NOW), EvidenceRefused);
  assert.throws(() => gate.present(state, "a.b.c", NOW), CompensationUnconfirmedError);
  assert.throws(() => gate.inspect(state.slice(0, -8), NOW), CorruptState);
  assert.throws(() => gate.revoke(state, { reson: "typo" }, NOW), /reson/);
});

test("a value that the bindings would mangle is refused", () => {
  for (const amount of [-1, 12.5, NaN, 2 ** 53, "12"]) {
    assert.throws(() => gate.open({ ...TERMS, amount }, NOW), InvalidInput);
  }
  const { state } = gate.open(TERMS, NOW);
  assert.throws(() => gate.inspect(state), /now must be/);
  assert.throws(() => gate.inspect(null, NOW), InvalidInput);
  assert.throws(
    () => gate.reply(state, { ticket: "send", status: 65536 + 401, body: "" }, NOW),
    InvalidInput,
  );
});

test("input past the limit, counted in bytes, never reaches the component", () => {
  const { state } = gate.open(TERMS, NOW);
  const before = memories.at(-1).buffer.byteLength;
  for (const body of ["x".repeat(2 ** 28), "€".repeat(9 * 2 ** 20)]) {
    assert.throws(() => gate.observe(state, body, NOW), TooLarge);
  }
  assert.equal(memories.at(-1).buffer.byteLength, before);
});

test("a trap discards the instance, and concurrent callers carry on", async () => {
  const { state } = gate.open(TERMS, NOW);
  const [memory, instances] = [memories.at(-1), memories.length];
  const expected = replay(scenarios()[0][1]);
  const caller = async (index) => {
    await new Promise((resolve) => setImmediate(resolve));
    if (index !== 10) return assert.deepEqual(replay(scenarios()[0][1]), expected);
    // With its memory taken up to the cap, the component cannot allocate, and aborts.
    memory.grow((128 * 2 ** 20 - memory.buffer.byteLength) / 2 ** 16);
    assert.throws(
      () => gate.observe(state, " ".repeat(15 * 2 ** 20), NOW),
      (error) => error.code === "internal" && error.cause instanceof WebAssembly.RuntimeError,
    );
  };
  await Promise.all(Array.from({ length: 20 }, (_, index) => caller(index)));
  assert.equal(memories.length, instances + 1);
  assert.equal(gate.inspect(state, NOW).held, TERMS.amount);
});
