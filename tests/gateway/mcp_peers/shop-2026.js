// A shop on @modelcontextprotocol/server, with the tasks of 2026-07-28.
// Usage: node shop-2026.js BOOKS stdio | http
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { InMemoryTaskStore, TasksExtension } from "@modelcontextprotocol/server/ext/tasks";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

import { addTools, orderSchema, place } from "./books.js";
import { listen } from "./listen.js";

const store = new InMemoryTaskStore();

function newServer() {
  const tasks = new TasksExtension(store);
  const server = new McpServer({ name: "Shop", version: "1" }, { extensions: [tasks] });
  addTools(server);
  for (const name of ["order_as_task", "browse_as_task"]) {
    server.registerTool(name, { inputSchema: orderSchema }, async (wanted, context) => {
      const task = await tasks.create(context, { pollIntervalMs: 20 });
      const work = name === "order_as_task" ? place(wanted) : { content: [] };
      Promise.resolve(work)
        .then((result) => store.handle(task.taskId).complete(result))
        .catch(() => {}); // A cancelled task takes no result.
      return task;
    });
  }
  server.registerTool("ask_as_task", { inputSchema: orderSchema }, async (wanted, context) => {
    const task = await tasks.create(context, { pollIntervalMs: 20 });
    const handle = store.handle(task.taskId);
    const requestedSchema = { type: "object", properties: { item: { type: "string" } } };
    const params = { message: "Which?", requestedSchema };
    handle
      .requireInput({ which: { method: "elicitation/create", params } })
      .then(async ({ which }) => handle.complete(await place({ ...wanted, ...which.content })));
    return task;
  });
  return server;
}

if (process.argv[3] === "stdio") {
  serveStdio(newServer);
} else {
  const handler = createMcpHandler(newServer);
  listen(async (request, response) => {
    const { method, headers } = request;
    const body = method === "POST" ? request : undefined;
    const init = { method, headers, body, duplex: "half" };
    const answer = await handler.fetch(new Request("http://127.0.0.1/mcp", init));
    response.writeHead(answer.status, Object.fromEntries(answer.headers));
    for await (const chunk of answer.body ?? []) response.write(chunk);
    response.end();
  });
}
