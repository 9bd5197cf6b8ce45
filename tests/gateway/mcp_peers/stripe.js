// The server of @stripe/mcp, as its own command builds it, but pointed at loopback.
// Usage: node stripe.js PORT
import { createRequire } from "node:module";

const require = createRequire(createRequire(import.meta.url).resolve("@stripe/mcp/package.json"));
const { StripeAgentToolkit } = require("@stripe/agent-toolkit/modelcontextprotocol");
const { StdioServerTransport } = require("@modelcontextprotocol/sdk/server/stdio.js");

const server = new StripeAgentToolkit({
  secretKey: "sk_test_dummy",
  configuration: {
    actions: { refunds: { create: true }, paymentIntents: { read: true } },
    context: { mode: "modelcontextprotocol" },
  },
});
const { stripe } = server._stripe;
stripe._setApiField("host", "127.0.0.1");
stripe._setApiField("port", process.argv[2]);
stripe._setApiField("protocol", "http");
stripe._enableTelemetry = false;
await server.connect(new StdioServerTransport());
