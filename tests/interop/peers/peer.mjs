// The JavaScript peer. README.md describes it.

import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { AgentCard, Message, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from "@a2a-js/sdk";
import { Gate, HoldbackError, Ledger, NotApplied, Recipe, SigningKey } from "holdback";
import { money } from "holdback/core";
import * as mcp from "holdback/mcp";

const config = JSON.parse(process.argv.at(-1));
const say = (answer) => console.log(JSON.stringify(answer));
const loadKey = (path) => SigningKey.load(readFileSync(path, "utf8"));
const aborted = (signal) => signal.aborted || once(signal, "abort");
const callerOf = ({ authorization = "" }) => config.callers?.[authorization.replace("Bearer ", "")];

async function erp(path, item, { key, signal } = {}) {
  const body = JSON.stringify({ key, item });
  return (await fetch(config.erp + path, { method: "POST", body, signal })).json();
}

async function serveA2A(app, ledger, place) {
  const { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } =
    await import("@a2a-js/sdk/server");
  const { agentCardHandler, jsonRpcHandler } = await import("@a2a-js/sdk/server/express");
  const stall = ledger.effect("stall", {
    leaseMs: config.lease_ms,
    async apply(item, { key, signal }) {
      await aborted(signal);
      await erp("/stopped", item, { key });
      throw signal.reason;
    },
    undo() {},
  });

  async function execute({ userMessage, taskId, contextId }, bus, work) {
    const text = userMessage.parts[0].content.value;
    const [word] = String(text).split(" ");
    const update = (type, fields) => type.fromJSON({ taskId, contextId, ...fields });
    const become = (state) =>
      bus.publish(AgentEvent.statusUpdate(update(TaskStatusUpdateEvent, { status: { state } })));
    if (word === "pause") await erp("/pause", text, { key: work.id });
    if (word === "ask" || word === "pause") return become("TASK_STATE_INPUT_REQUIRED");
    if (word === "auth") return become("TASK_STATE_AUTH_REQUIRED");
    become("TASK_STATE_WORKING");
    await (word === "stall" ? stall : place)(work, text);
    if (word === "hang") return aborted(work.signal);
    const artifact = { artifactId: "order", parts: [{ text: "ordered" }] };
    bus.publish(AgentEvent.artifactUpdate(update(TaskArtifactUpdateEvent, { artifact })));
    become("TASK_STATE_COMPLETED");
  }

  const card = await ledger.advertise(
    AgentCard.fromJSON({
      name: "JavaScript",
      capabilities: { streaming: config.streaming },
      supportedInterfaces: [
        { url: config.url, protocolBinding: "JSONRPC", protocolVersion: "1.0" },
      ],
    }),
  );
  const requestHandler = ledger.guard(
    new DefaultRequestHandler(card, new InMemoryTaskStore(), ledger.wrap({ execute })),
  );
  const userBuilder = async ({ headers }) => {
    const userName = callerOf(headers);
    return { isAuthenticated: userName !== undefined, userName };
  };
  app
    .use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: requestHandler }))
    .use(jsonRpcHandler({ requestHandler, userBuilder }));
}

async function serveMcp(app, ledger, place) {
  const { createMcpHandler, McpServer } = await import("@modelcontextprotocol/server");
  const { InMemoryTaskStore } = await import("@modelcontextprotocol/server/ext/tasks");
  const { Guard } = await import("holdback/mcp/server");
  const { z } = await import("zod");
  const guard = new Guard(ledger, new InMemoryTaskStore());
  const ordered = { content: [{ type: "text", text: "ordered" }] };
  const order = guard.tool(async ({ item }, work) => (await place(work, item), ordered));
  const unguarded = async ({ item }) => (await erp("/place", item, { key: "unguarded" }), ordered);
  const handler = createMcpHandler(async () => {
    const server = new McpServer({ name: "JavaScript", version: "1" }, { extensions: [guard] });
    const inputSchema = z.object({ item: z.any() });
    server.registerTool("order", { inputSchema }, order);
    server.registerTool("unguarded", { inputSchema }, unguarded);
    await guard.advertise(server);
    return server;
  });
  app.all("/mcp", async (request, response) => {
    const { method, headers } = request;
    const clientId = callerOf(headers);
    const authInfo = clientId && { clientId, token: "", scopes: [] };
    const body = method === "POST" ? request : undefined;
    const forwarded = new Request("http://127.0.0.1/mcp", {
      method,
      headers,
      body,
      duplex: "half",
    });
    const answer = await handler.fetch(forwarded, { authInfo });
    response.writeHead(answer.status, Object.fromEntries(answer.headers));
    for await (const chunk of answer.body ?? []) response.write(chunk);
    response.end();
  });
}

async function supply() {
  const ledger = new Ledger(config.store, {
    issuer: "https://supplier.example",
    signer: await loadKey(config.key),
    trustMessage: !config.callers,
    scopes: config.scopes,
  });
  const place = ledger.effect("purchase_order", {
    leaseMs: config.lease_ms,
    apply: (item, context) => erp("/place", item, context),
    undo: async (item, context) => void (await erp("/void", item, context)),
    verify: async (item, context) => !(await erp("/is-open", item, context)),
  });
  const app = (await import("express")).default();
  await (config.protocol === "mcp" ? serveMcp : serveA2A)(app, ledger, place);
  ledger.run();
  app.listen({ fd: config.fd });
  say({ id: 0 });
  await once(process.stdin.resume(), "end");
}

function workOf({ text, data, message, tool, arguments: args }) {
  if (tool) return { name: tool, arguments: args };
  if (message) return Message.fromJSON(message);
  return data === undefined ? text : JSON.parse(data);
}

function textsOf({ task, message, output }) {
  if (output) return output.content.map(({ text }) => text);
  const parts = message?.parts ?? task?.artifacts?.flatMap((artifact) => artifact.parts) ?? [];
  return parts.flatMap(({ content }) => (content?.$case === "text" ? [content.value] : []));
}

function guard(gate, { url, steps, lease, lag, key_lasts, repeatable }) {
  const step =
    (name) =>
    async (subject, { key, signal }) => {
      const body = JSON.stringify({ subject, key });
      const response = await fetch(`${url.replace(/\/$/, "")}/${name}`, {
        method: "POST",
        body,
        signal,
      });
      if (response.status === 200) return response.json();
      throw response.status === 409 ? new NotApplied() : new Error(`HTTP ${response.status}`);
    };
  return gate.effect("order", {
    supplier: url,
    leaseMs: lease ?? undefined,
    lagMs: lag ?? undefined,
    keyLastsMs: key_lasts ?? undefined,
    repeatable,
    ...Object.fromEntries(["call", ...steps].map((name) => [name, step(name)])),
  });
}

const INVOICE = new Recipe("invoice", { price: ({ total }) => total, ref: ({ id }) => id });
const camelCase = (name) => name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
const optionsOf = (fields) =>
  Object.fromEntries(Object.entries(fields).map(([name, it]) => [camelCase(name), it]));
const fieldsOf = (it, names) =>
  Object.fromEntries(names.split(" ").map((name) => [name, it[camelCase(name)] ?? null]));

function moneyCommands(gate, oversight) {
  const seen = new Map();
  const on =
    (command) =>
    async ({ key, ...fields }) =>
      command(await gate.find(key), optionsOf(fields), key);
  const signing = (command) =>
    on(async (found, { signer, ...fields }, key) => {
      const order = seen.get(key) ?? found;
      seen.delete(key);
      await command(order, { ...fields, signer: signer ? await loadKey(signer) : oversight });
    });
  const books = ({ view }) => ({
    ...fieldsOf(view, "amount held approval needs actor labels references"),
    total: money.format({ minorUnits: view.total, currency: view.currency }),
  });
  const RETURN = "obligation amount credited reason basis";
  async function all(items, write) {
    const found = [];
    for await (const item of items) found.push(write(item));
    return found;
  }
  return {
    set_budget: ({ name, limit, clear, ...terms }) =>
      gate.setBudget(name, limit, { ...optionsOf(terms), clear: clear?.map(camelCase) }),
    async budget({ name }) {
      const it = await gate.budget(name);
      const terms = "parent period supplier per_call approval_over current_period resets_at";
      const totals = "limit held spent written_off available";
      return { ...fieldsOf(it, `${totals} ${terms}`), frozen: it.frozen ?? false };
    },
    freeze: ({ name, ...who }) => gate.freeze(name, who),
    unfreeze: ({ name, ...who }) => gate.unfreeze(name, who),
    declare_unit: ({ code, decimals }) => gate.declareUnit(code, decimals),
    journal(query) {
      const about = "id at event delegation supplier actor labels budgets by reason";
      const amounts = "currency held spent written_off limit";
      return all(gate.journal(optionsOf(query)), (it) => fieldsOf(it, `${about} ${amounts}`));
    },
    delegations: (query) => all(gate.delegations(optionsOf(query)), ({ id }) => id),
    books: on(books),
    look: on((order, _, key) => (seen.set(key, order), books(order))),
    raise_to: on(async (order, { amount, ...who }) => void (await order.raiseTo(amount, who))),
    accept: on(async (order, { amount, ...more }) => void (await order.accept(amount, more))),
    acknowledge: on(async (order, who) => void (await order.acknowledge(who))),
    approved: on(async (order) => (await order.approved()).approval),
    take_back: on(async (order, { reason, ...more }) =>
      fieldsOf((await order.takeBack(reason, more)).view, RETURN),
    ),
    returned: on(async (order, { reason, timeout, ...more }) => {
      const back = await order.takeBack(reason, more);
      return fieldsOf(await back.settled({ timeoutMs: timeout }), RETURN);
    }),
    approve: signing((order, decision) => order.approve(decision)),
    deny: signing((order, decision) => order.deny(decision)),
    correct: signing((order, { total, ...options }) => order.correct(total, options)),
  };
}

async function buy() {
  const signer = config.oversight && (await loadKey(config.oversight));
  const gate = new Gate(config.store, {
    delegator: "https://buyer.example",
    oversight: signer?.publicJwk,
    credentials: config.credentials === false ? undefined : () => config.credentials ?? {},
    webhook: config.webhook,
    recipes: config.reader ? [INVOICE] : [],
    requireBudget: config.require_budget,
  });
  const suppliers = new Map();
  const order = config.recipe && guard(gate, config.recipe);
  const termsOf = (fields) => {
    const { key, hold, budget, budgets, actor, labels, reference, reader, summary } = fields;
    const { deadline, settle, feeCap, sendWithin, confirmWithin } = optionsOf(fields);
    const limits = {
      deadline,
      settle,
      feeCap,
      sendWithinMs: sendWithin,
      confirmWithinMs: confirmWithin,
    };
    return { key, hold, budget, budgets, actor, labels, reference, reader, summary, ...limits };
  };
  const commands = {
    ...moneyCommands(gate, signer),
    async connect({ url, token, control_token, updates, require, headers, ...kind }) {
      const access = { token, controlToken: control_token, require, headers };
      if (kind.resume) return mcp.resume(gate, url, access);
      const connecting = kind.mcp
        ? mcp.connect(gate, url, access)
        : gate.connect(url, { ...access, updates });
      suppliers.set(url, await connecting);
    },
    async delegate({ url, follows, ...rest }) {
      const terms = termsOf(rest);
      if (follows) return (await (await gate.find(follows)).followUp(workOf(rest), terms)).id;
      if (!suppliers.has(url)) await commands.connect({ url, mcp: "tool" in rest });
      return (await suppliers.get(url).delegate(workOf(rest), terms)).id;
    },
    perform: async ({ request, ...rest }) => (await order(request, termsOf(rest))).id,
    async view({ key }) {
      const { view } = await gate.find(key);
      const { task, obligation, reason = null, held, spent } = view;
      const { taskId = null, lastError = null, detail } = view;
      const named = {
        task_id: taskId,
        last_error: lastError,
        escalation: detail.escalation ?? null,
      };
      const evidence = order && { basis: view.basis ?? null, disputed: view.disputed };
      return { task, obligation, reason, held, spent, ...named, ...evidence };
    },
    revoke: async ({ key }) => void (await (await gate.find(key)).revoke()),
    answer: async ({ key, text, hold }) =>
      void (await (await gate.find(key)).answer(text, { hold })),
    async rule({ key, verdict }) {
      await (await gate.find(key)).rule(verdict, { by: "ops", reason: "read the books", signer });
    },
    result: async ({ key }) => textsOf(await (await gate.find(key)).result()),
    settled: async ({ key, timeout }) =>
      (await (await gate.find(key)).settled({ timeoutMs: timeout ?? undefined })).reason,
    run_due: async () => (await gate.runDue()) ?? null,
    async push({ headers, body }) {
      const request = new Request(config.webhook.url, { method: "POST", headers, body });
      return (await gate.receivePush(request)).ok;
    },
  };
  if (config.worker) gate.run();
  say({ id: 0 });
  for await (const line of createInterface({ input: process.stdin })) {
    const { id, do: name, ...fields } = JSON.parse(line);
    commands[name](fields).then(
      (ok) => say({ id, ok }),
      (error) => {
        const code = error instanceof HoldbackError ? error.code : "other";
        say({ id, error: code, message: String(error), detail: error.detail });
      },
    );
  }
}

await (config.role === "supplier" ? supply() : buy());
process.exit();
