// MCP's 2025-11-25 core, which only the JavaScript SDK serves. The job is that of agent.py.
// Usage: node over_mcp_core.js STORE TOOL_URL ISSUER_URL LEASE_SECONDS

import { once } from "node:events";
import { createServer } from "node:http";

import { InMemoryTaskStore } from "@modelcontextprotocol/sdk/experimental/tasks/stores/in-memory.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { z } from "zod";

import { Ledger, SigningKey } from "../../sdk/js/dist/index.js";
import { Guard } from "../../sdk/js/dist/mcp/server-2025.js";

const [store, toolUrl, issuerUrl, leaseSeconds] = process.argv.slice(2);
const DONE = { content: [] };

const minted = await fetch(`${issuerUrl}/token`, {
  method: "POST",
  headers: { authorization: `Basic ${btoa(`buyer:${encodeURIComponent("buyer: 100%+secret")}`)}` },
  body: new URLSearchParams({ grant_type: "client_credentials", scope: "orders" }),
});
const headers = { authorization: `Bearer ${(await minted.json()).access_token}` };

class AnswerLost extends Error {}

async function call(name, event, params = {}, signal = undefined) {
  const url = `${toolUrl}/${name}/${event}?${new URLSearchParams(params)}`;
  const answer = await fetch(url, { method: "POST", headers, signal });
  const body = await answer.text();
  if (answer.status === 504) throw new AnswerLost();
  if (!answer.ok) throw new Error(`${name} got HTTP ${answer.status}`);
  return body;
}

const isVoid = async (event) => JSON.parse(await call("query_post_state", event)).open === 0;

async function job(event, signal, place) {
  try {
    await call("authorize", event, {}, signal);
    await call("pause", event, { point: "before_send" }, signal);
    try {
      await place();
    } catch (error) {
      if (!(error instanceof AnswerLost)) throw error;
      await call("pause", event, { point: "after_commit_before_retry" }, signal);
      await place();
    }
  } finally {
    await call("job_ended", event);
  }
}

/** The SDK's cancel only relabels the task. This store also aborts its job, and awaits that. */
class StoppingStore extends InMemoryTaskStore {
  jobs = new Map();

  async updateTaskStatus(id, status, ...rest) {
    if (status === "cancelled") {
      this.jobs.get(id)?.stop.abort();
      await this.jobs.get(id)?.ended;
    }
    return super.updateTaskStatus(id, status, ...rest);
  }
}

const stores = { plain: new StoppingStore(), holdback: new InMemoryTaskStore() };

async function withCleanup(id, { event, reference = "" }, signal) {
  const key = crypto.randomUUID();
  try {
    await job(event, signal, () => call("commit", event, { key, reference }, signal));
    await stores.plain.storeTaskResult(id, "completed", DONE);
  } catch {
    do await call("compensate", event);
    while (!(await isVoid(event)));
    if (!signal.aborted) await stores.plain.storeTaskResult(id, "failed", DONE);
  }
}

const plainTool = {
  async createTask(request, { taskStore }) {
    const task = await taskStore.createTask({});
    const stop = new AbortController();
    const ended = withCleanup(task.taskId, request, stop.signal);
    stores.plain.jobs.set(task.taskId, { stop, ended });
    return { task };
  },
  getTask: (_, { taskId, taskStore }) => taskStore.getTask(taskId),
  getTaskResult: (_, { taskId, taskStore }) => taskStore.getTaskResult(taskId),
};

const ledger = new Ledger(store, {
  issuer: "https://mcp-core.example",
  signer: await SigningKey.generate(),
  trustMessage: true,
});
const place = ledger.effect("order", {
  leaseMs: leaseSeconds * 1000,
  idempotent: true,
  apply: (event, { key }) => call("commit", event, { key }),
  undo: async (event) => void (await call("compensate", event)),
  verify: isVoid,
});
const tasks = new Guard(ledger);
const gatedTool = tasks.tool(async ({ event }, work) => {
  await job(event, work.signal, () => place(work, event));
  return DONE;
});

const listener = createServer({ keepAliveTimeout: 600_000 }, async (request, response) => {
  const arm = request.url.slice(1);
  const capabilities = { tasks: { cancel: {}, requests: { tools: { call: {} } } } };
  const server = new McpServer(
    { name: arm, version: "1" },
    { capabilities, taskStore: stores[arm] },
  );
  if (arm === "holdback") await tasks.advertise(server);
  const tool = arm === "holdback" ? gatedTool : plainTool;
  const inputSchema = { event: z.string(), reference: z.string().optional() };
  server.experimental.tasks.registerToolTask("order", { inputSchema }, tool);
  const transport = new StreamableHTTPServerTransport({ enableJsonResponse: true });
  await server.connect(transport);
  await transport.handleRequest(request, response);
});
await once(listener.listen(0, "127.0.0.1"), "listening");

const running = ledger.run();
const url = `http://127.0.0.1:${listener.address().port}`;
console.log(JSON.stringify({ plain: `${url}/plain`, holdback: `${url}/holdback` }));
await once(process.stdin.resume(), "end");
await Promise.all([...stores.plain.jobs.values()].map(({ ended }) => ended));
await Promise.all([ledger.close(), running]);
process.exit();
