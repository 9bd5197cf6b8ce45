// Both sides of MCP Tasks in one process: the buyer's `fetch` goes straight to the server.
//
//   node mcp.js

import { setTimeout as sleep } from "node:timers/promises";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { InMemoryTaskStore } from "@modelcontextprotocol/server/ext/tasks";
import { Gate, Ledger, SigningKey } from "holdback";
import { connect } from "holdback/mcp";
import { Guard } from "holdback/mcp/server";
import { z } from "zod";

const erp = new Map();
const signer = await SigningKey.generate();
const ledger = new Ledger("mcp-effects.db", { issuer: "https://supplier.example", signer });
const place = ledger.effect("purchase_order", {
  leaseMs: 30_000,
  apply: (order, { key }) => void erp.set(key, order),
  undo: (order, { key }) => void erp.delete(key),
});

const guard = new Guard(ledger, new InMemoryTaskStore());
const procure = guard.tool(async ({ item }, work) => {
  await place(work, { item });
  await sleep(60_000, undefined, { signal: work.signal }); // waiting for the warehouse
  return { content: [{ type: "text", text: `ordered ${item}` }] };
});
const handler = createMcpHandler(async () => {
  const server = new McpServer({ name: "acme", version: "1.0.0" }, { extensions: [guard] });
  server.registerTool("procure", { inputSchema: z.object({ item: z.string() }) }, procure);
  await guard.advertise(server);
  return server;
});

// In place of a network, and of a token verifier.
const authInfo = { clientId: "https://buyer.example", token: "", scopes: [] };
const fetch = (url, init) => handler.fetch(new Request(url, init), { authInfo });
const gate = new Gate("mcp-holds.db", { delegator: "https://buyer.example", fetch });
void gate.run();
void ledger.run();

const acme = await connect(gate, "https://supplier.example/mcp", { token: "secret" });
const call = { name: "procure", arguments: { item: "40 chairs" } };
const order = await acme.delegate(call, { hold: "1250.00 USD" });
await order.revoke();
const { released } = await order.settled({ timeoutMs: 30_000 });
console.log(`${released} cents released, and ${erp.size} orders stand`);

await Promise.all([gate.close(), ledger.close(), handler.close()]);
