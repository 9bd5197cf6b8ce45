// A shop on @modelcontextprotocol/sdk, with the sessions and tasks of 2025-11-25.
// Usage: node shop-2025.js BOOKS stdio | http
import { InMemoryTaskStore } from "@modelcontextprotocol/sdk/experimental/tasks/stores/in-memory.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";

import { addTools, orderSchema, place } from "./books.js";
import { listenWithSessions } from "./listen.js";

const taskStore = new InMemoryTaskStore();

function newServer() {
  const tasks = { list: {}, cancel: {}, requests: { tools: { call: {} } } };
  const server = new McpServer(
    { name: "Shop", version: "1" },
    { capabilities: { tasks }, taskStore },
  );
  addTools(server);
  // The server closes the stream, and the answer is had only by resuming it.
  server.registerTool("order_and_hang_up", { inputSchema: orderSchema }, (wanted, extra) => {
    extra.closeSSEStream?.();
    return place(wanted);
  });
  for (const name of ["order_as_task", "browse_as_task"]) {
    server.experimental.tasks.registerToolTask(
      name,
      { inputSchema: orderSchema.shape, execution: { taskSupport: "required" } },
      {
        async createTask(wanted, { taskStore }) {
          const task = await taskStore.createTask({ pollInterval: 20 });
          const work = name === "order_as_task" ? place(wanted) : { content: [] };
          Promise.resolve(work)
            .then((result) => taskStore.storeTaskResult(task.taskId, "completed", result))
            .catch(() => {}); // A cancelled task takes no result.
          return { task };
        },
        getTask: (_, { taskId, taskStore }) => taskStore.getTask(taskId),
        getTaskResult: (_, { taskId, taskStore }) => taskStore.getTaskResult(taskId),
      },
    );
  }
  return server;
}

if (process.argv[3] === "stdio") await newServer().connect(new StdioServerTransport());
else listenWithSessions(newServer);
