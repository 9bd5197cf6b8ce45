// The supplier's side of the 2025-11-25 revision's tasks, on @modelcontextprotocol/sdk.

import {
  isTerminal,
  type CreateTaskRequestHandlerExtra,
  type TaskRequestHandlerExtra,
} from "@modelcontextprotocol/sdk/experimental/tasks/interfaces.js";
import type { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import type { RequestTaskStore } from "@modelcontextprotocol/sdk/shared/protocol.js";
import {
  CancelTaskRequestSchema,
  ErrorCode,
  McpError,
  type CallToolResult,
  type Task,
} from "@modelcontextprotocol/sdk/types.js";
import type { Ledger } from "../ledger/ledger.js";
import type { Work } from "../ledger/work.js";
import { Counter, FAILURE, type GuardOptions } from "./counter.js";
import { COMPENSATION_TOOL } from "./wire.js";

export type { GuardOptions } from "./counter.js";

/** Returning completes the task, through the ledger. */
export type Tool<Args> = (args: Args, work: Work) => Promise<CallToolResult>;

export interface ToolHandler<Args> {
  createTask(args: Args, extra: CreateTaskRequestHandlerExtra): Promise<{ task: Task }>;
  getTask(args: Args, extra: TaskRequestHandlerExtra): Promise<Task>;
  getTaskResult(args: Args, extra: TaskRequestHandlerExtra): Promise<CallToolResult>;
}

const DEFAULT_TTL_MS = 24 * 60 * 60 * 1000;

/** The tool and the cancel request both get here, and the store refuses whichever is second. */
async function markCancelled(store: RequestTaskStore, taskId: string): Promise<Task> {
  try {
    await store.updateTaskStatus(taskId, "cancelled");
  } catch (error) {
    if (!isTerminal((await store.getTask(taskId)).status)) throw error;
  }
  return store.getTask(taskId);
}

/** Runs task tools under a ledger, in a server that has a `taskStore`. */
export class Guard {
  readonly #counter: Counter;

  constructor(ledger: Ledger, options: GuardOptions = {}) {
    this.#counter = new Counter(ledger, options);
  }

  /** Registers the compensation tool, whose listing carries the ledger's keys, and takes cancels. */
  async advertise(server: McpServer): Promise<void> {
    server.registerTool(COMPENSATION_TOOL, await this.#counter.listing(), ({ authInfo, _meta }) =>
      this.#counter.compensate({ auth: authInfo, meta: _meta }),
    );
    server.server.setRequestHandler(
      CancelTaskRequestSchema,
      async ({ params: { taskId } }, { authInfo, taskStore }) => {
        const owner = await this.#counter.ownerOf({ auth: authInfo }, taskId);
        if (owner === false || !taskStore)
          throw new McpError(ErrorCode.InvalidParams, "Task not found");
        const ended = isTerminal((await taskStore.getTask(taskId)).status);
        const meta = owner ? await this.#counter.cancel(owner, taskId) : {};
        if (ended || !meta) throw new McpError(ErrorCode.InvalidParams, "The task has ended");
        return { ...(await markCancelled(taskStore, taskId)), _meta: meta };
      },
    );
  }

  /** The handler for `registerToolTask`, of a tool that has an `inputSchema`. */
  tool<Args>(tool: Tool<Args>): ToolHandler<Args> {
    return {
      createTask: async (args, { authInfo, _meta, taskStore, taskRequestedTtl }) => {
        const { taskId: id } = await taskStore.createTask({
          ttl: taskRequestedTtl ?? DEFAULT_TTL_MS,
        });
        const finish = (result: CallToolResult) =>
          taskStore.storeTaskResult(id, result.isError ? "failed" : "completed", result);
        const taskId = await this.#counter.start(
          { auth: authInfo, meta: _meta },
          {
            id,
            run: async (work) => tool(args, work),
            finish,
            fail: () => finish({ content: [{ type: "text", text: FAILURE }], isError: true }),
            cancel: () => markCancelled(taskStore, id),
          },
        );
        return { task: await taskStore.getTask(taskId) };
      },
      getTask: (_, { taskId, taskStore }) => taskStore.getTask(taskId),
      getTaskResult: (_, { taskId, taskStore }) =>
        taskStore.getTaskResult(taskId) as Promise<CallToolResult>,
    };
  }
}
