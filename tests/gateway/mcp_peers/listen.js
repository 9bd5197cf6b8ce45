// Serves on loopback, prints the address, and ends with the standard input.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";

import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";

export function listen(handle) {
  const server = createServer(handle).listen(0, "127.0.0.1", () =>
    console.log(`http://127.0.0.1:${server.address().port}/mcp`),
  );
  process.stdin.on("end", () => process.exit()).resume();
}

/** The SDK's example loses the order of two events in one millisecond. */
function newEventStore() {
  const events = [];
  return {
    storeEvent: async (stream, message) => String(events.push({ stream, message }) - 1),
    async replayEventsAfter(last, { send }) {
      const { stream } = events[last];
      for (let id = Number(last) + 1; id < events.length; id++) {
        if (events[id].stream === stream) await send(String(id), events[id].message);
      }
      return stream;
    },
  };
}

/** One server for each session of 2025-11-25, with streams that can be resumed. */
export function listenWithSessions(newServer) {
  const sessions = new Map();
  async function open(port) {
    const transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => sessions.set(id, transport),
      onsessionclosed: (id) => sessions.delete(id),
      eventStore: newEventStore(),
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
