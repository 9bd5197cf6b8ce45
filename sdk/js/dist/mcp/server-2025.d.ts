import { type CreateTaskRequestHandlerExtra, type TaskRequestHandlerExtra } from "@modelcontextprotocol/sdk/experimental/tasks/interfaces.js";
import type { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { type CallToolResult, type Task } from "@modelcontextprotocol/sdk/types.js";
import type { Ledger } from "../ledger/ledger.js";
import { type Work } from "../ledger/work.js";
import type { GuardOptions } from "./tools.js";
export type { GuardOptions } from "./tools.js";
/** Returning completes the task, through the ledger. */
export type Tool<Args> = (args: Args, work: Work) => Promise<CallToolResult>;
export interface ToolHandler<Args> {
    createTask(args: Args, extra: CreateTaskRequestHandlerExtra): Promise<{
        task: Task;
    }>;
    getTask(args: Args, extra: TaskRequestHandlerExtra): Promise<Task>;
    getTaskResult(args: Args, extra: TaskRequestHandlerExtra): Promise<CallToolResult>;
}
/** Runs task tools under a ledger, in a server that has a `taskStore`. */
export declare class Guard {
    #private;
    constructor(ledger: Ledger, options?: GuardOptions);
    /** Registers the compensation tool, whose listing carries the ledger's keys, and takes cancels. */
    advertise(server: McpServer): Promise<void>;
    /** The handler for `registerToolTask`, of a tool that has an `inputSchema`. */
    tool<Args>(tool: Tool<Args>): ToolHandler<Args>;
}
