// A server of MCP's 2025-11-25 core, which fastmcp cannot be. It runs another server's tools as
// tasks, and ignores a cancel as most tools do. Usage: node server.js UPSTREAM_URL
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { InMemoryTaskStore } from "@modelcontextprotocol/sdk/experimental/tasks/stores/in-memory.js";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const upstream = new Client({ name: "front", version: "1" });
await upstream.connect(new StreamableHTTPClientTransport(new URL(process.argv[2])));

const taskStore = new InMemoryTaskStore();
const sessions = new Map();

async function newSession() {
  const tasks = { cancel: {}, requests: { tools: { call: {} } } };
  const server = new Server(
    { name: "core", version: "1" },
    { capabilities: { tools: {}, tasks }, taskStore },
  );
  server.setRequestHandler(ListToolsRequestSchema, async () => {
    const { tools } = await upstream.listTools();
    const support = (tool) => (tool.name === "buy" ? "required" : "forbidden");
    return { tools: tools.map((tool) => ({ ...tool, execution: { taskSupport: support(tool) } })) };
  });
  server.setRequestHandler(CallToolRequestSchema, async ({ params }, extra) => {
    const { task: wanted, ...call } = params;
    if (!wanted) return upstream.callTool(call);
    const task = await extra.taskStore.createTask({});
    upstream
      .callTool(call)
      .then((result) => {
        const status = result.isError ? "failed" : "completed";
        return taskStore.storeTaskResult(task.taskId, status, result);
      })
      .catch(() => {}); // A cancelled task takes no result.
    return { task };
  });
  const transport = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    onsessioninitialized: (id) => sessions.set(id, transport),
  });
  await server.connect(transport);
  return transport;
}

const listener = createServer(async (request, response) => {
  if (request.url === "/forget-sessions") {
    sessions.clear();
    return response.end();
  }
  const id = request.headers["mcp-session-id"];
  const transport = id ? sessions.get(id) : await newSession();
  if (!transport) return response.writeHead(404).end();
  await transport.handleRequest(request, response);
});
listener.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${listener.address().port}`));
