// Real MCP servers of both revisions, on loopback.

import { Readable } from "node:stream";
import { InMemoryTaskStore as CoreTaskStore } from "@modelcontextprotocol/sdk/experimental/tasks/stores/in-memory.js";
import { McpServer as CoreServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { InMemoryTaskStore } from "@modelcontextprotocol/server/ext/tasks";
import express from "express";
import { Guard } from "holdback/mcp/server";
import { Guard as CoreGuard } from "holdback/mcp/server-2025";
import { z } from "zod";
import { callerOf, defer, listen, startLedger } from "./world.js";

const INFO = { name: "acme", version: "1.0.0" };

function extension(t, { ledger }, procure, unguarded) {
  const guard = new Guard(ledger, new InMemoryTaskStore(), { wrapped: ["logged"] });
  const handler = createMcpHandler(async () => {
    const server = new McpServer(INFO, { extensions: [guard] });
    await guard.advertise(server);
    const inputSchema = z.object({ item: z.string() });
    server.registerTool("procure", { inputSchema }, guard.tool(procure));
    if (unguarded) {
      const guarded = guard.tool(procure);
      server.registerTool("logged", { inputSchema }, (...args) => guarded(...args));
      server.registerTool("unguarded", { inputSchema }, unguarded);
    }
    return server;
  });
  defer(t, handler.close);
  return async ({ method, headers, body, auth }, response) => {
    const request = new Request("http://127.0.0.1/mcp", {
      method,
      headers,
      body: JSON.stringify(body),
    });
    const answer = await handler.fetch(request, { authInfo: auth });
    response.writeHead(answer.status, Object.fromEntries(answer.headers));
    Readable.from(answer.body ?? []).pipe(response);
  };
}

function core(t, { ledger, sessions }, procure, unguarded) {
  const taskStore = new CoreTaskStore();
  defer(t, () => taskStore.cleanup());
  const capabilities = { tasks: { cancel: {}, requests: { tools: { call: {} } } } };
  const guard = new CoreGuard(ledger, { wrapped: ["logged"] });
  async function newServer() {
    const server = new CoreServer(INFO, { capabilities, taskStore });
    await guard.advertise(server);
    const config = { inputSchema: { item: z.string() } };
    server.experimental.tasks.registerToolTask("procure", config, guard.tool(procure));
    if (unguarded) {
      const guarded = guard.tool(procure);
      const createTask = (...args) => guarded.createTask(...args);
      server.experimental.tasks.registerToolTask("logged", config, { ...guarded, createTask });
      server.experimental.tasks.registerToolTask("unguarded", config, { createTask: unguarded });
    }
    return server;
  }
  return async (request, response) => {
    const id = request.headers["mcp-session-id"];
    if (id && !sessions.has(id)) return response.sendStatus(404);
    let transport = sessions?.get(id);
    if (!transport) {
      transport = new StreamableHTTPServerTransport({
        sessionIdGenerator: sessions && (() => crypto.randomUUID()),
        onsessioninitialized: (minted) => sessions.set(minted, transport),
        onsessionclosed: (closed) => sessions.delete(closed),
      });
      await (await newServer()).connect(transport);
    }
    await transport.handleRequest(request, response, request.body);
  };
}

export async function startMcp(t, revision, { tool, unguarded, sessions, ...options }) {
  const supplier = { ...(await startLedger(t, options)), sessions, runs: 0, requests: [] };
  const procure = (args, work, task) => (
    supplier.runs++,
    tool({ ...args, place: supplier.place, work, task })
  );
  const serve = (revision === "mcp" ? extension : core)(t, supplier, procure, unguarded);
  const app = express().all("/mcp", express.json(), (request, response) => {
    const clientId = callerOf(request.headers.authorization);
    if (!clientId) return response.sendStatus(401);
    request.auth = { clientId, token: "", scopes: [] };
    supplier.requests.push(request.body?.method);
    if (!supplier.intercept?.(request.body?.method, request, response))
      return serve(request, response);
  });
  return Object.assign(supplier, { url: `${(await listen(t, app)).url}/mcp` });
}
