// The supplier's side of the Tasks extension, on @modelcontextprotocol/server.

import {
  ProtocolError,
  ProtocolErrorCode,
  type CallToolResult,
  type McpServer,
  type ServerContext,
  type ServerExtension,
  type ServerExtensionContext,
} from "@modelcontextprotocol/server";
import {
  TASKS_EXTENSION_ID,
  TasksExtension,
  type TaskHandle,
  type TasksExtensionOptions,
  type TaskStore,
  type TaskToolResult,
} from "@modelcontextprotocol/server/ext/tasks";
import type { Owner } from "../ledger/journal.js";
import type { Ledger } from "../ledger/ledger.js";
import type { Work } from "../ledger/work.js";
import { Counter, FAILURE, type Caller, type GuardOptions } from "./counter.js";
import { COMPENSATION_TOOL } from "./wire.js";

export type { GuardOptions } from "./counter.js";

/** The SDK's `InMemoryTaskStore`, or your own store with the same `handle`. */
export type WritableTaskStore = TaskStore & { handle(taskId: string): TaskHandle };

/** Returning completes the task, through the ledger. */
export type Tool<Args> = (
  args: Args,
  work: Work,
  task: Pick<TaskHandle, "taskId" | "status" | "requireInput">,
) => Promise<CallToolResult>;

const callerOf = ({ http, mcpReq }: ServerContext): Caller => ({
  auth: http?.authInfo,
  meta: mcpReq._meta,
});

const notFound = (): Error => new ProtocolError(ProtocolErrorCode.InvalidParams, "Task not found");

/** The SDK's `TasksExtension`, under a ledger. List it in the server's `extensions`. */
export class Guard implements ServerExtension {
  readonly id = TASKS_EXTENSION_ID;
  readonly #counter: Counter;
  readonly #store: WritableTaskStore;
  readonly #tasks: TasksExtension;
  readonly #principal: (context: ServerContext) => string | undefined;

  constructor(
    ledger: Ledger,
    store: WritableTaskStore,
    options: GuardOptions & TasksExtensionOptions = {},
  ) {
    this.#counter = new Counter(ledger, options);
    this.#store = store;
    this.#principal =
      options.principal ??
      (({ http }) =>
        http?.authInfo && JSON.stringify([http.authInfo.clientId, http.authInfo.extra?.sub]));
    this.#tasks = new TasksExtension(store, { ...options, principal: this.#principal });
  }

  /** Called by the server. */
  setup(server: ServerExtensionContext): void {
    this.#tasks.setup(server);
    server.use("tasks/update", async (request, context, next) => {
      // A task that has outlived its state, after a purge or a restore, must not go on.
      if (!(await this.#ownerOf(request.params?.taskId, context))) throw notFound();
      return next(request, context);
    });
    server.use("tasks/cancel", async (request, context, next) => {
      const taskId = request.params?.taskId;
      const owner = await this.#ownerOf(taskId, context);
      if (!owner) return next(request, context);
      const meta = await this.#counter.cancel(owner, taskId as string);
      if (!meta) return { resultType: "complete" };
      return { ...(await next(request, context)), _meta: meta };
    });
  }

  /** Registers the compensation tool, whose listing carries the ledger's keys. */
  async advertise(server: McpServer): Promise<void> {
    server.registerTool(COMPENSATION_TOOL, await this.#counter.listing(), (context) =>
      this.#counter.compensate(callerOf(context)),
    );
  }

  /** The callback for `registerTool`, of a tool that has an `inputSchema` and runs as a task. */
  tool<Args>(tool: Tool<Args>): (args: Args, context: ServerContext) => Promise<TaskToolResult> {
    return async (args, context) => {
      const access = { principal: this.#principal(context) };
      const created = await this.#tasks.create(context);
      const handle = this.#store.handle(created.taskId);
      const taskId = await this.#counter.start(callerOf(context), {
        id: created.taskId,
        run: async (work) => tool(args, work, handle),
        finish: (result) => handle.complete(result),
        fail: () => handle.fail({ code: ProtocolErrorCode.InternalError, message: FAILURE }),
        cancel: () => this.#store.cancel(created.taskId, access),
      });
      const task = await this.#store.get(taskId, access);
      if (!task) throw notFound();
      const { status, createdAt, lastUpdatedAt } = task;
      return { ...created, taskId, status, createdAt, lastUpdatedAt };
    };
  }

  async #ownerOf(taskId: unknown, context: ServerContext): Promise<Owner | undefined> {
    const owner =
      typeof taskId === "string" && (await this.#counter.ownerOf(callerOf(context), taskId));
    if (owner === false) throw notFound();
    return owner;
  }
}
