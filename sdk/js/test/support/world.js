// A real supplier on loopback, with an ERP as the ground truth, and a buyer for it.

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { AgentCard, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { agentCardHandler, jsonRpcHandler, restHandler } from "@a2a-js/sdk/server/express";
import express from "express";
import { Gate, Ledger, SigningKey } from "holdback";

export const BUYER = "https://buyer.example";
export const SUPPLIER = "https://supplier.example";
export const PATIENCE = { timeoutMs: 60_000 };
export const HOLD = { hold: "1250.00 USD" };

export const repo = (path) => fileURLToPath(new URL(`../../../../${path}`, import.meta.url));
export const script = (name, ...args) =>
  execFileSync(repo(`scripts/${name}`), args, { encoding: "utf8" }).trim();

const cleanups = new WeakMap();

/** Runs when the test ends, last in, first out. */
export function defer(t, cleanup) {
  if (!cleanups.has(t)) {
    cleanups.set(t, []);
    t.after(async () => {
      for (const each of cleanups.get(t).reverse()) await each();
    });
  }
  cleanups.get(t).push(cleanup);
}

export function tempDir(t) {
  const directory = mkdtempSync(join(tmpdir(), "holdback-"));
  defer(t, () => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

export const tempStore = (t) => join(tempDir(t), "store.db");

export async function until(what, probe) {
  for (const deadline = Date.now() + PATIENCE.timeoutMs; Date.now() < deadline; await sleep(25)) {
    const value = await probe();
    if (value) return value;
  }
  throw new Error(`timed out waiting for ${what}`);
}

export function latch() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  return Object.assign(opened, { open });
}

export const aborted = (signal) => (signal.aborted ? Promise.resolve() : once(signal, "abort"));

export async function listen(t, app) {
  const server = app.listen(0, "127.0.0.1");
  await once(server, "listening");
  defer(t, () => server.close().closeAllConnections());
  return { server, url: `http://127.0.0.1:${server.address().port}` };
}

/** A port of loopback at which nothing listens. */
export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** The token `NAME.SECRET`, or a JWT with that `sub`, speaks for `https://NAME.example`. */
export function callerOf(authorization = "") {
  const parts = authorization.replace("Bearer ", "").split(".");
  const name = parts.length === 3 ? JSON.parse(Buffer.from(parts[1], "base64url")).sub : parts[0];
  return name && `https://${name}.example`;
}

export const jwt = (claims) =>
  [{ alg: "none" }, claims, "x"]
    .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
    .join(".");

export async function startLedger(
  t,
  { store = tempStore(t), erp = new Map(), effect, signer, worker = true, ...options } = {},
) {
  const errors = [];
  signer ??= await SigningKey.generate();
  const ledger = new Ledger(store, {
    issuer: SUPPLIER,
    signer,
    onError: (error) => errors.push(error),
    ...options,
  });
  const place = ledger.effect("purchase_order", {
    leaseMs: 60_000,
    apply: (order, { key }) => (erp.set(key, order), { number: erp.size }),
    undo: (_, { key }) => void erp.delete(key),
    verify: (_, { key }) => !erp.has(key),
    ...effect,
  });
  const running = worker && ledger.run();
  defer(t, () => Promise.all([ledger.close(), running]));
  return { ledger, place, erp, signer, store, errors };
}

/** What a test's executor is given. */
function controls(request, bus) {
  const ids = { taskId: request.taskId, contextId: request.contextId };
  const message = (text) =>
    text && { messageId: crypto.randomUUID(), role: "ROLE_AGENT", parts: [{ text }] };
  return {
    request,
    bus,
    text: request.userMessage.parts[0].content.value,
    status(state, text) {
      const status = { state: `TASK_STATE_${state}`, message: message(text) };
      bus.publish(AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON({ ...ids, status })));
    },
    artifact(text, append = false) {
      const artifact = { artifactId: "quote", parts: [{ text }] };
      bus.publish(
        AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON({ ...ids, artifact, append })),
      );
    },
  };
}

/** Orders, and then works on until it is cancelled. */
export async function orderAndWait({ place, work, text, status }) {
  status("WORKING");
  await place(work, { item: text });
  await aborted(work.signal);
}

export async function orderAndComplete({ place, work, text, status, artifact }) {
  await place(work, { item: text });
  artifact("ordered");
  status("COMPLETED");
}

export async function startSupplier(
  t,
  {
    execute = orderAndWait,
    binding = "JSONRPC",
    version = "1.0",
    card: extra,
    tasks = new InMemoryTaskStore(),
    plain,
    ...options
  } = {},
) {
  const supplier = {
    ...(await startLedger(t, options)),
    tasks,
    runs: 0,
    requests: [],
    intercept: undefined,
  };
  const { ledger, place } = supplier;
  const app = express();
  Object.assign(supplier, await listen(t, app));
  const card = AgentCard.fromJSON({
    name: "Acme",
    version: "1",
    supportedInterfaces: [
      { url: `${supplier.url}/agent`, protocolBinding: binding, protocolVersion: version },
    ],
    capabilities: { streaming: true, pushNotifications: true },
    skills: [{ id: "procure", name: "Procure" }],
    ...extra,
  });
  const executor = {
    async execute(request, bus, work) {
      supplier.runs++;
      await execute({ ...controls(request, bus), place, work });
    },
  };
  const requestHandler = plain
    ? new DefaultRequestHandler(card, tasks, executor)
    : ledger.guard(
        new DefaultRequestHandler(await ledger.advertise(card), tasks, ledger.wrap(executor)),
      );
  const userBuilder = async ({ headers }) => {
    const userName = callerOf(headers.authorization);
    return { isAuthenticated: Boolean(userName), userName };
  };
  app.use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: requestHandler }));
  app.use("/agent", express.json({ type: "*/*" }), (request, response, next) => {
    const method = request.body?.method ?? request.path;
    supplier.requests.push({ method, authorization: request.headers.authorization, response });
    if (!supplier.intercept?.(method, request, response)) next();
  });
  const serve = binding === "JSONRPC" ? jsonRpcHandler : restHandler;
  app.use("/agent", serve({ requestHandler, userBuilder, legacyCompat: { enabled: true } }));
  return supplier;
}

export function startGate(t, { store = tempStore(t), worker = true, ...options } = {}) {
  const errors = [];
  const gate = new Gate(store, {
    delegator: BUYER,
    onError: (error) => errors.push(error),
    ...options,
  });
  const running = worker && gate.run();
  defer(t, () => Promise.all([gate.close(), running]));
  return Object.assign(gate, { errors, store });
}

export async function startPair(t, supplierOptions, { connect, ...gateOptions } = {}) {
  const supplier = await startSupplier(t, supplierOptions);
  const gate = startGate(t, gateOptions);
  const acme = await gate.connect(supplier.url, { token: "buyer.s3cret", ...connect });
  return { supplier, gate, acme, erp: supplier.erp };
}

/** One JSON-RPC call, with no Holdback on the caller's side. */
export async function rpc(supplier, token, method, params) {
  const response = await fetch(`${supplier.url}/agent`, {
    method: "POST",
    headers: {
      "content-type": "application/json",
      "a2a-version": "1.0",
      ...(token && { authorization: `Bearer ${token}` }),
    },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }),
  });
  return { status: response.status, ...(await response.json()) };
}

/** The compact JWSs in a delegation's audit trail. */
export async function evidenceOf(delegation) {
  const trail = (await delegation.records()).map(({ line }) => line).join("\n");
  return [...new Set(trail.match(/eyJ[\w-]+\.[\w-]+\.[\w-]+/g))];
}
