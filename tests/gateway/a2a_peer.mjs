// The official JavaScript SDK, unmodified, on either side of the gateway.
//
//   serve ORDERS_URL   an agent like the one in a2a_shop.py, which prints its address
//   buy URL            a client, which tries each version and binding, and prints what it saw

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import * as a2a from "@a2a-js/sdk";
import * as client from "@a2a-js/sdk/client";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import * as routes from "@a2a-js/sdk/server/express";
import express from "express";

const [role, url] = process.argv.slice(1);
const legacyCompat = { enabled: true };
const dialects = ["1.0", "0.3"].flatMap((protocolVersion) =>
  ["JSONRPC", "HTTP+JSON"].map((protocolBinding) => ({ protocolVersion, protocolBinding })),
);

async function serve() {
  const running = new Map();
  const become = (bus, ids, state) => {
    const update = { ...ids, status: { state: `TASK_STATE_${state}` } };
    bus.publish(AgentEvent.statusUpdate(a2a.TaskStatusUpdateEvent.fromJSON(update)));
  };
  const executor = {
    async execute({ userMessage, taskId, contextId, task }, bus) {
      const [ids, item] = [{ taskId, contextId }, userMessage.parts[0].content.value];
      const fresh = { id: taskId, contextId, status: { state: "TASK_STATE_SUBMITTED" } };
      bus.publish(AgentEvent.task(task ?? { ...a2a.Task.fromJSON(fresh), history: [userMessage] }));
      if (item.startsWith("ask")) return become(bus, ids, "INPUT_REQUIRED");
      become(bus, ids, "WORKING");
      const body = JSON.stringify({ item, reference: userMessage.metadata?.reference ?? null });
      const data = await (await fetch(url, { method: "POST", body })).json();
      if (item.startsWith("wait")) return new Promise((end) => running.set(taskId, { ids, end }));
      const update = { ...ids, artifact: { artifactId: "order", parts: [{ data }] } };
      bus.publish(AgentEvent.artifactUpdate(a2a.TaskArtifactUpdateEvent.fromJSON(update)));
      become(bus, ids, "COMPLETED");
    },
    async cancelTask(taskId, bus) {
      become(bus, running.get(taskId)?.ids ?? { taskId }, "CANCELED");
      running.get(taskId)?.end();
    },
  };

  const app = express();
  const server = app.listen(0, "127.0.0.1");
  await once(server, "listening");
  const own = `http://127.0.0.1:${server.address().port}`;
  const paths = { JSONRPC: "/jsonrpc", "HTTP+JSON": "/json" };
  const card = a2a.AgentCard.fromJSON({
    name: "Shop",
    description: "Sells furniture.",
    version: "1",
    capabilities: { streaming: true },
    supportedInterfaces: dialects.map((it) => ({ ...it, url: own + paths[it.protocolBinding] })),
  });
  const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), executor);
  const userBuilder = routes.UserBuilder.noAuthentication;
  app.use(
    "/.well-known/agent-card.json",
    routes.agentCardHandler({ agentCardProvider: requestHandler, legacyCompat }),
  );
  app.use("/jsonrpc", routes.jsonRpcHandler({ requestHandler, userBuilder, legacyCompat }));
  app.use("/json", routes.restHandler({ requestHandler, userBuilder, legacyCompat }));
  console.log(own);
  process.stdin.resume().on("end", () => process.exit());
}

async function buyOver({ protocolVersion, protocolBinding }) {
  const card = await new client.DefaultAgentCardResolver().resolve(`${url}/`);
  card.supportedInterfaces = card.supportedInterfaces.filter(
    (it) => it.protocolVersion === protocolVersion && it.protocolBinding === protocolBinding,
  );
  const transports = [client.JsonRpcTransportFactory, client.RestTransportFactory].map(
    (Factory) => new Factory({ legacyCompat }),
  );
  const agent = await new client.ClientFactory({ transports }).createFromAgentCard(card);
  const request = (word, configuration = { returnImmediately: false }) => {
    const parts = [{ text: `${word} over ${protocolVersion} ${protocolBinding}` }];
    const message = { messageId: randomUUID(), role: "ROLE_USER", parts };
    return a2a.SendMessageRequest.fromJSON({ message, configuration });
  };
  const state = ({ status }) => a2a.taskStateToJSON(status.state);

  const order = request("chairs");
  const [first, again] = [await agent.sendMessage(order), await agent.sendMessage(order)];
  const events = [];
  for await (const { payload } of agent.sendMessageStream(request("lamps"))) events.push(payload);
  const { id } = await agent.sendMessage(request("ask", { returnImmediately: true }));
  return {
    sent: state(first),
    replayed: again.id === first.id,
    read: state(await agent.getTask({ id: first.id })),
    streamed: state(events.at(-1).value),
    canceled: state(await agent.cancelTask({ id })),
    refused: await agent.sendMessage(request("forbidden")).catch((error) => error.message),
  };
}

if (role === "serve") await serve();
else for (const dialect of dialects) console.log(JSON.stringify(await buyOver(dialect)));
