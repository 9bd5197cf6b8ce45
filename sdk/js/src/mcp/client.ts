// The buyer's side of MCP Tasks, in both revisions.

import type { Gate } from "../gate/gate.js";
import type { McpInput, McpResult } from "../gate/messages.js";
import { ACCESS_OPTIONS, Supplier, type AccessOptions } from "../gate/supplier.js";
import { checkNames } from "../names.js";

export type { McpInput, McpResult, ToolResult } from "../gate/messages.js";

/** Stored delegations name their endpoint in this spelling. */
const normalised = (url: string): string => (URL.canParse(url) ? new URL(url).href : url);

/** Connects to an MCP server over Streamable HTTP, in whichever revision it speaks. */
export async function connect(
  gate: Gate,
  url: string,
  options: AccessOptions = {},
): Promise<Supplier<McpInput, McpResult>> {
  checkNames("a connection's options", options, ACCESS_OPTIONS);
  return Supplier.connect(gate, { mcp: { url: normalised(url) } }, options);
}

/**
 * Gives the gate the credentials of a server's open delegations, without asking the server, which
 * may be down. A gate with a `credentials` callback needs no such call.
 */
export function resume(gate: Gate): void;
export function resume(gate: Gate, url: string, options?: AccessOptions): Promise<void>;
export function resume(gate: Gate, url?: string, options: AccessOptions = {}): unknown {
  if (url === undefined) return undefined;
  checkNames("a connection's options", options, ACCESS_OPTIONS);
  const to = { mcp: { url: normalised(url), resume_only: true } };
  return Supplier.connect(gate, to, options).then(() => undefined);
}
