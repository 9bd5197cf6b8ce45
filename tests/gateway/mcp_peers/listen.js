// Serves on loopback, prints the address, and ends with the standard input.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";

import { InMemoryEventStore } from "@modelcontextprotocol/sdk/examples/shared/inMemoryEventStore.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";

export function listen(handle) {
  const server = createServer(handle).listen(0, "127.0.0.1", () =>
    console.log(`http://127.0.0.1:${server.address().port}/mcp`),
  );
  process.stdin.on("end", () => process.exit()).resume();
}

/** One server for each session of 2025-11-25, with streams that can be resumed. */
export function listenWithSessions(newServer) {
  const sessions = new Map();
  async function open(port) {
    const transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => sessions.set(id, transport),
      onsessionclosed: (id) => sessions.delete(id),
      eventStore: new InMemoryEventStore(),
      retryInterval: 50,
      enableDnsRebindingProtection: true,
      allowedHosts: [`127.0.0.1:${port}`],
    });
    await newServer().connect(transport);
    return transport;
  }
  listen(async (request, response) => {
    if (request.url === "/forget-sessions") return (sessions.clear(), response.end());
    const id = request.headers["mcp-session-id"];
    const transport = id ? sessions.get(id) : await open(request.socket.localPort);
    if (!transport) return response.writeHead(404).end();
    await transport.handleRequest(request, response);
  });
}
