// The JavaScript peer. README.md describes it.

import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { AgentCard, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { agentCardHandler, jsonRpcHandler, UserBuilder } from "@a2a-js/sdk/server/express";
import express from "express";
import { Gate, HoldbackError, Ledger, SigningKey } from "holdback";

const config = JSON.parse(process.argv.at(-1));
const say = (answer) => console.log(JSON.stringify(answer));

async function erp(path, item, { key, signal }) {
  const body = JSON.stringify({ key, item });
  return (await fetch(config.erp + path, { method: "POST", body, signal })).json();
}

async function supply() {
  const ledger = new Ledger(config.store, {
    issuer: "https://supplier.example",
    signer: await SigningKey.load(readFileSync(config.key, "utf8")),
    trustMessage: true,
  });
  const place = ledger.effect("purchase_order", {
    leaseMs: config.lease_ms,
    apply: (item, context) => erp("/place", item, context),
    undo: async (item, context) => void (await erp("/void", item, context)),
    verify: async (item, context) => !(await erp("/is-open", item, context)),
  });

  async function execute({ userMessage, taskId, contextId }, bus, work) {
    const text = userMessage.parts[0].content.value;
    const update = (type, fields) => type.fromJSON({ taskId, contextId, ...fields });
    const become = (state) =>
      bus.publish(AgentEvent.statusUpdate(update(TaskStatusUpdateEvent, { status: { state } })));
    if (text.startsWith("ask")) return become("TASK_STATE_INPUT_REQUIRED");
    become("TASK_STATE_WORKING");
    await place(work, text);
    if (text.startsWith("hang")) return work.signal.aborted || once(work.signal, "abort");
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
  ledger.run();
  express()
    .use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: requestHandler }))
    .use(jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication }))
    .listen({ fd: config.fd });
  say({ id: 0 });
  await once(process.stdin.resume(), "end");
}

async function buy() {
  const gate = new Gate(config.store, {
    delegator: "https://buyer.example",
    credentials: () => ({}),
  });
  const suppliers = new Map();
  const commands = {
    set_budget: ({ name, limit }) => gate.setBudget(name, limit),
    async delegate({ url, text, key, hold, budget, deadline }) {
      if (!suppliers.has(url)) suppliers.set(url, await gate.connect(url));
      return (await suppliers.get(url).delegate(text, { key, hold, budget, deadline })).id;
    },
    revoke: async ({ key }) => void (await (await gate.find(key)).revoke()),
    answer: async ({ key, text }) => void (await (await gate.find(key)).answer(text)),
    settled: async ({ key }) => (await (await gate.find(key)).settled()).reason,
    async result({ key }) {
      const { task } = await (await gate.find(key)).result();
      return task.artifacts.map(({ parts }) => parts[0].content.value);
    },
  };
  if (config.worker) gate.run();
  say({ id: 0 });
  for await (const line of createInterface({ input: process.stdin })) {
    const { id, ...command } = JSON.parse(line);
    commands[command.do](command).then(
      (ok) => say({ id, ok }),
      (error) => {
        const code = error instanceof HoldbackError ? error.code : "other";
        say({ id, error: code, message: String(error) });
      },
    );
  }
}

await (config.role === "supplier" ? supply() : buy());
process.exit();
