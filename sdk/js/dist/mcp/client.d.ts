import type { Gate } from "../gate/gate.js";
import type { McpInput, McpResult } from "../gate/messages.js";
import { Supplier, type AccessOptions } from "../gate/supplier.js";
export type { McpInput, McpResult, ToolResult } from "../gate/messages.js";
/** Connects to an MCP server over Streamable HTTP, in whichever revision it speaks. */
export declare function connect(gate: Gate, url: string, options?: AccessOptions): Promise<Supplier<McpInput, McpResult>>;
/**
 * Gives the gate the credentials of a server's open delegations, without asking the server, which
 * may be down. A gate with a `credentials` callback needs no such call.
 */
export declare function resume(gate: Gate): void;
export declare function resume(gate: Gate, url: string, options?: AccessOptions): Promise<void>;
