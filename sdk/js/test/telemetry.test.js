import assert from "node:assert/strict";
import { test } from "node:test";
import { metrics, trace } from "@opentelemetry/api";
import { MeterProvider, MetricReader } from "@opentelemetry/sdk-metrics";
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from "@opentelemetry/sdk-trace-base";
import { BUYER, HOLD, latch, PATIENCE, startPair, SUPPLIER, until } from "./support/world.js";

const spans = new InMemorySpanExporter();
trace.setGlobalTracerProvider(
  new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(spans)] }),
);
const reader = new (class extends MetricReader {})();
metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }));

async function point(name) {
  const { scopeMetrics } = (await reader.collect()).resourceMetrics;
  const ours = scopeMetrics.find(({ scope }) => scope.name === "holdback");
  return ours?.metrics.find(({ descriptor }) => descriptor.name === name)?.dataPoints[0];
}

test("an escalated hold shows in the spans, the gauges and the counter", async (t) => {
  let ahead = 0;
  const clock = () => Date.now() + ahead;
  const { acme, erp } = await startPair(t, { effect: { undo: () => "irreversible" } }, { clock });
  const order = await acme.delegate("chairs", HOLD);
  await until("the order", () => erp.size);
  await order.revoke();
  assert.equal((await until("the counter", () => point("holdback.escalations"))).value, 1);
  ahead = 3_600_000;
  const held = await point("holdback.held");
  assert.deepEqual(
    [held.value, held.attributes],
    [125000, { "holdback.delegator": BUYER, currency: "USD" }],
  );
  assert.ok((await point("holdback.unconfirmed.oldest_age")).value >= 3600);

  const named = (name) => spans.getFinishedSpans().find((span) => span.name === name).attributes;
  const common = { "holdback.id": order.id, "holdback.supplier": SUPPLIER };
  assert.deepEqual(named("holdback.delegate"), common);
  assert.deepEqual(named("holdback.action"), { ...common, "holdback.action": "send" });
  assert.deepEqual(named("holdback.effect"), {
    "holdback.id": order.id,
    "holdback.kind": "purchase_order",
    "holdback.key": [...erp.keys()][0],
  });
  assert.ok(spans.getFinishedSpans().some((span) => span.attributes["holdback.action"] === "undo"));
});

test("an effect that lands after its lease is counted, and undone again", async (t) => {
  const [begun, land] = [latch(), latch()];
  const erp = new Map();
  const apply = async (order, { key }) => (begun.open(), await land, void erp.set(key, order));
  const { acme } = await startPair(t, { erp, effect: { apply, leaseMs: 50 } });
  const order = await acme.delegate("chairs", HOLD);
  await begun;
  await order.revoke();
  await order.settled(PATIENCE);
  land.open();
  assert.equal((await until("the counter", () => point("holdback.late_effects"))).value, 1);
  await until("the second undo", () => erp.size === 0);
});

test("onRecord hears every record, and its failure harms nothing", async (t) => {
  const heard = [];
  const onRecord = (record) => (heard.push(record), Promise.reject(new Error("the log is full")));
  const { acme, gate } = await startPair(t, {}, { onRecord });
  const order = await acme.delegate("chairs", HOLD);
  await order.revoke();
  await order.settled(PATIENCE);
  assert.deepEqual(heard, await order.records());
  await until("the reports", () => gate.errors.length === heard.length);
});
