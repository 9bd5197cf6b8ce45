// The buyer's side of MCP Tasks, in both revisions.

import { Client, StreamableHTTPClientTransport, type Tool } from "@modelcontextprotocol/client";
import { admission, HoldbackError, InvalidInput, type JsonObject } from "../core/index.js";
import { ACCESS_OPTIONS, type AccessOptions } from "../gate/access.js";
import { authorized } from "../gate/credentials.js";
import type { Gate } from "../gate/gate.js";
import { givenIn } from "../gate/keyring.js";
import { Supplier } from "../gate/supplier.js";
import { httpUrl } from "../http.js";
import { checkNames } from "../names.js";
import { kindOf } from "../observer.js";
import { CLIENT_INFO, withoutListening } from "./exchange.js";
import { McpProtocol, type McpInput, type McpResult } from "./protocol.js";
import { META_KEY } from "./wire.js";

export type { McpInput, McpResult } from "./protocol.js";
export type { ToolResult } from "./wire.js";

/** Lets the gate's worker resume MCP delegations, even while their server is down. */
export function resume({ services: { courier } }: Gate): void {
  if (!courier.protocols.has("mcp")) courier.use(new McpProtocol());
}

async function discover(
  { services }: Gate,
  url: URL,
  options: AccessOptions,
): Promise<{ modern: boolean; tools: Tool[] }> {
  const peer = { supplier: url.href, endpoint: url.href, protocol: "mcp" };
  const credentials = givenIn(options) ?? (await services.keyring.ofPeer(peer)) ?? {};
  let refusal: number | undefined;
  const fetch = withoutListening(async (target, init) => {
    const response = await services.fetch(target, await authorized(credentials, "work", init));
    refusal = response.ok ? undefined : response.status;
    return response;
  });
  const transport = new StreamableHTTPClientTransport(url, { fetch });
  const client = new Client(CLIENT_INFO, { versionNegotiation: { mode: "auto" } });
  try {
    await client.connect(transport);
    const found = {
      modern: client.getProtocolEra() === "modern",
      tools: (await client.listTools()).tools,
    };
    await transport.terminateSession();
    return found;
  } catch (error) {
    const why = refusal === undefined ? kindOf(error) : `HTTP ${refusal}`;
    throw new HoldbackError("unreachable", `cannot list the tools at ${url.href}: ${why}`);
  } finally {
    await client.close();
  }
}

/** Connects to an MCP server over Streamable HTTP, in whichever revision it speaks. */
export async function connect(
  gate: Gate,
  url: string,
  options: AccessOptions = {},
): Promise<Supplier<McpInput, McpResult>> {
  checkNames("a connection's options", options, ACCESS_OPTIONS);
  resume(gate);
  const endpoint = httpUrl(url);
  const { modern, tools } = await discover(gate, endpoint, options);
  const compensation = tools.find((tool) => tool._meta?.[META_KEY]);
  const { issuer, keys, ledger } = (compensation?._meta?.[META_KEY] ?? {}) as JsonObject;
  const terms = {
    protocol: modern ? "mcp" : "mcp-2025-11-25",
    endpoint: endpoint.href,
    supplier: typeof issuer === "string" ? issuer : endpoint.href,
    ...(compensation && {
      cooperative: true,
      ledger,
      supplier_keys: keys,
      route: { compensation: compensation.name },
    }),
  };

  const runsAsTask = (tool: Tool): boolean =>
    modern || (tool.execution?.taskSupport ?? "forbidden") !== "forbidden";
  const names = tools
    .filter((tool) => tool !== compensation && runsAsTask(tool))
    .map(({ name }) => name);
  const check = (input: McpInput): void => {
    if (!names.includes((input as { name: string }).name)) {
      throw new InvalidInput(
        `\`name\` must be a tool that runs as a task: ${JSON.stringify(names)}`,
      );
    }
  };
  // MCP has no card, so the only scopes to check are those in `require`.
  const { prepared } = admission.prepare(
    JSON.stringify({ name: terms.supplier, url: terms.endpoint }),
  );
  const protocol = gate.services.courier.protocols.get("mcp") as McpProtocol;
  const offer = { protocol, terms, prepared, uses: [], updates: "poll" as const, check };
  return new Supplier(gate.services, offer, options);
}
