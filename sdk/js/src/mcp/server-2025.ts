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
  type CallToolRequest,
  type CallToolResult,
  type Task,
} from "@modelcontextprotocol/sdk/types.js";
import { NotAllowed } from "../core/index.js";
import type { Ledger } from "../ledger/ledger.js";
import { FAILURE, type Work } from "../ledger/work.js";
import { COMPENSATION_TOOL, GuardedTools, markGuarded } from "./tools.js";
import type { AuthInfo, GuardOptions } from "./tools.js";

export type { GuardOptions } from "./tools.js";

/** Returning completes the task, through the ledger. */
export type Tool<Args> = (args: Args, work: Work) => Promise<CallToolResult>;

export interface ToolHandler<Args> {
  createTask(args: Args, extra: CreateTaskRequestHandlerExtra): Promise<{ task: Task }>;
  getTask(args: Args, extra: TaskRequestHandlerExtra): Promise<Task>;
  getTaskResult(args: Args, extra: TaskRequestHandlerExtra): Promise<CallToolResult>;
}

type CallHandler = (request: CallToolRequest, extra: { authInfo?: AuthInfo }) => Promise<unknown>;

const DEFAULT_TTL_MS = 24 * 60 * 60 * 1000;

const invalid = (message: string): Error => new McpError(ErrorCode.InvalidParams, message);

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
  readonly #tools: GuardedTools;

  constructor(ledger: Ledger, options: GuardOptions = {}) {
    this.#tools = new GuardedTools(ledger, options, invalid);
  }

  /** Registers the compensation tool, whose listing carries the ledger's keys, and takes cancels. */
  async advertise(server: McpServer): Promise<void> {
    server.registerTool(COMPENSATION_TOOL, await this.#tools.listing(), ({ authInfo, _meta }) =>
      this.#tools.compensate({ auth: authInfo, meta: _meta }),
    );
    this.#screenCalls(server);
    server.server.setRequestHandler(
      CancelTaskRequestSchema,
      async ({ params: { taskId } }, { authInfo, taskStore }) => {
        if (!taskStore) throw invalid("Task not found");
        const ended = isTerminal((await taskStore.getTask(taskId)).status);
        const caller = { auth: authInfo, meta: undefined };
        const { fenced } = await this.#tools.receive(caller, { cancel: { task_id: taskId } });
        if (ended) throw invalid("The task has ended");
        const task = await markCancelled(taskStore, taskId);
        return fenced ? { ...task, _meta: await this.#tools.answer(fenced.work) } : task;
      },
    );
  }

  /** The handler for `registerToolTask`, of a tool that has an `inputSchema`. */
  tool<Args>(tool: Tool<Args>): ToolHandler<Args> {
    return {
      createTask: markGuarded(async (args, { authInfo, _meta, taskStore, taskRequestedTtl }) => {
        const created = await taskStore.createTask({ ttl: taskRequestedTtl ?? DEFAULT_TTL_MS });
        const id = created.taskId;
        const finish = (result: CallToolResult) =>
          taskStore.storeTaskResult(id, result.isError ? "failed" : "completed", result);
        const { task_id, if_missing } = await this.#tools.start(
          { auth: authInfo, meta: _meta },
          {
            id,
            run: async (work) => tool(args, work),
            finish,
            fail: () => finish({ content: [{ type: "text", text: FAILURE }], isError: true }),
            cancel: () => markCancelled(taskStore, id),
          },
        );
        const taskId = (if_missing && task_id) ?? id;
        // A repeat whose first task is lost still names it, so that the buyer finds it gone.
        const lost: Task = { ...created, taskId, status: "working" };
        return { task: await taskStore.getTask(taskId).catch(() => lost) };
      }),
      getTask: (_, { taskId, taskStore }) => taskStore.getTask(taskId),
      getTaskResult: (_, { taskId, taskStore }) =>
        taskStore.getTaskResult(taskId) as Promise<CallToolResult>,
    };
  }

  /** This SDK has no middleware, so the handler that it has installed is wrapped where it lies. */
  #screenCalls(server: McpServer): void {
    const { _requestHandlers: handlers } = server.server as unknown as {
      _requestHandlers?: Map<string, CallHandler>;
    };
    const inner = handlers?.get("tools/call");
    if (!inner) throw new NotAllowed("this version of the MCP SDK cannot be guarded");
    handlers?.set("tools/call", async (request, extra) => {
      const caller = { auth: extra.authInfo, meta: request.params?._meta };
      await this.#tools.screen(server, request.params?.name, caller);
      return inner(request, extra);
    });
  }
}
