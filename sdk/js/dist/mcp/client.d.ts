import { type AccessOptions } from "../gate/access.js";
import type { Gate } from "../gate/gate.js";
import { Supplier } from "../gate/supplier.js";
import { type McpInput, type McpResult } from "./protocol.js";
export type { McpInput, McpResult } from "./protocol.js";
export type { ToolResult } from "./wire.js";
/** Lets the gate's worker resume MCP delegations, even while their server is down. */
export declare function resume({ services: { courier } }: Gate): void;
/** Connects to an MCP server over Streamable HTTP, in whichever revision it speaks. */
export declare function connect(gate: Gate, url: string, options?: AccessOptions): Promise<Supplier<McpInput, McpResult>>;
