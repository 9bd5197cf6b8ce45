import { type CallToolResult, type McpServer, type ServerContext, type ServerExtension, type ServerExtensionContext } from "@modelcontextprotocol/server";
import { type TaskHandle, type TasksExtensionOptions, type TaskStore, type TaskToolResult } from "@modelcontextprotocol/server/ext/tasks";
import type { Ledger } from "../ledger/ledger.js";
import { type Work } from "../ledger/work.js";
import type { GuardOptions } from "./tools.js";
export type { GuardOptions } from "./tools.js";
/** The SDK's `InMemoryTaskStore`, or your own store with the same `handle`. */
export type WritableTaskStore = TaskStore & {
    handle(taskId: string): TaskHandle;
};
/** Returning completes the task, through the ledger. */
export type Tool<Args> = (args: Args, work: Work, task: Pick<TaskHandle, "taskId" | "status" | "requireInput">) => Promise<CallToolResult>;
/** The SDK's `TasksExtension`, under a ledger. List it in the server's `extensions`. */
export declare class Guard implements ServerExtension {
    #private;
    readonly id = "io.modelcontextprotocol/tasks";
    constructor(ledger: Ledger, store: WritableTaskStore, options?: GuardOptions & TasksExtensionOptions);
    /** Called by the server. */
    setup(server: ServerExtensionContext): void;
    /** Registers the compensation tool, whose listing carries the ledger's keys. */
    advertise(server: McpServer): Promise<void>;
    /** The callback for `registerTool`, of a tool that has an `inputSchema` and runs as a task. */
    tool<Args>(tool: Tool<Args>): (args: Args, context: ServerContext) => Promise<TaskToolResult>;
}
