// An A2A agent that places purchase orders, and signs a receipt when it has undone one.
//
//   PORT=8080 TOKEN=secret node supplier.js

import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { AgentCard, TaskStatusUpdateEvent } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { agentCardHandler, jsonRpcHandler } from "@a2a-js/sdk/server/express";
import express from "express";
import { Ledger, SigningKey } from "holdback";

// Buyers pin the key, so it must outlive the process.
if (!existsSync("supplier.jwk")) {
  const key = await SigningKey.generate();
  writeFileSync("supplier.jwk", JSON.stringify(key.privateJwk()), { mode: 0o600 });
}
const erp = new Map();

const signer = await SigningKey.load(readFileSync("supplier.jwk", "utf8"));
const ledger = new Ledger("effects.db", { issuer: "https://supplier.example", signer });

const place = ledger.effect("purchase_order", {
  leaseMs: 30_000,
  async apply(order, { key }) {
    erp.set(key, order);
    console.log(`placed an order for ${JSON.stringify(order.item)}`);
  },
  async undo(order, { key }) {
    erp.delete(key);
    console.log(`voided the order for ${JSON.stringify(order.item)}`);
  },
  verify: async (order, { key }) => !erp.has(key),
});

const executor = ledger.wrap({
  async execute({ taskId, contextId, userMessage }, bus, work) {
    await place(work, { item: userMessage.parts[0].content.value });
    await sleep(60_000, undefined, { signal: work.signal }); // waiting for the warehouse
    const done = { taskId, contextId, status: { state: "TASK_STATE_COMPLETED" } };
    bus.publish(AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON(done)));
  },
});

const app = express();
const server = app.listen(process.env.PORT ?? 8080, "127.0.0.1");
await once(server, "listening");
const url = `http://127.0.0.1:${server.address().port}`;
const card = AgentCard.fromJSON({
  name: "Acme Furniture",
  version: "1.0.0",
  supportedInterfaces: [{ url: `${url}/a2a`, protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
  capabilities: { streaming: true },
  skills: [{ id: "procure", name: "Procure furniture" }],
});

// In place of real authentication. The user's name is the delegator that the caller speaks for.
const userBuilder = async ({ headers }) => ({
  isAuthenticated: headers.authorization === `Bearer ${process.env.TOKEN ?? "secret"}`,
  userName: "https://buyer.example",
});

const requestHandler = ledger.guard(
  new DefaultRequestHandler(await ledger.advertise(card), new InMemoryTaskStore(), executor),
);
app.use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: requestHandler }));
app.use("/a2a", jsonRpcHandler({ requestHandler, userBuilder }));
console.log(`listening on ${url}`);
await ledger.run();
