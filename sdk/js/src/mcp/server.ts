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
import { parseAnswer } from "../ledger/inbound.js";
import type { Ledger } from "../ledger/ledger.js";
import { FAILURE, type Work } from "../ledger/work.js";
import { COMPENSATION_TOOL, GuardedTools, markGuarded, metaOf, refusalOf } from "./tools.js";
import type { Caller, GuardOptions } from "./tools.js";

export type { GuardOptions } from "./tools.js";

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

const STRANGER = {
  scopes: ["delegator"],
  errorDescription: "The caller does not speak for this delegator.",
} as const;

const invalid = (message: string): Error =>
  new ProtocolError(ProtocolErrorCode.InvalidParams, message);

/** The SDK's `TasksExtension`, under a ledger. List it in the server's `extensions`. */
export class Guard implements ServerExtension {
  readonly id = TASKS_EXTENSION_ID;
  readonly #tools: GuardedTools;
  readonly #store: WritableTaskStore;
  readonly #tasks: TasksExtension;
  readonly #principal: (context: ServerContext) => string | undefined;

  constructor(
    ledger: Ledger,
    store: WritableTaskStore,
    options: GuardOptions & TasksExtensionOptions = {},
  ) {
    this.#tools = new GuardedTools(ledger, options, invalid);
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
    this.#turnAwayStrangers(server.mcp);
    server.use("tools/call", async (request, context, next) => {
      await this.#tools.screen(server.mcp, request.params?.name, callerOf(context));
      return next(request, context);
    });
    server.use("tasks/update", async (request, context, next) => {
      const update = { task_id: String(request.params?.taskId) };
      await this.#tools.receive(callerOf(context), { update });
      return next(request, context);
    });
    server.use("tasks/cancel", async (request, context, next) => {
      const cancel = { task_id: String(request.params?.taskId) };
      const verdict = await this.#tools.receive(callerOf(context), { cancel }).catch((error) => {
        if (refusalOf(error) !== "not_cancelable") throw error;
      });
      // In the extension a cancel is only a wish, so one that comes too late is acknowledged.
      if (!verdict) return { resultType: "complete" };
      const result = await next(request, context);
      return verdict.fenced
        ? { ...result, _meta: await this.#tools.answer(verdict.fenced.work) }
        : result;
    });
  }

  /** Registers the compensation tool, whose listing carries the ledger's keys. */
  async advertise(server: McpServer): Promise<void> {
    server.registerTool(COMPENSATION_TOOL, await this.#tools.listing(), (context) =>
      this.#tools.compensate(callerOf(context)),
    );
  }

  /** The callback for `registerTool`, of a tool that has an `inputSchema` and runs as a task. */
  tool<Args>(tool: Tool<Args>): (args: Args, context: ServerContext) => Promise<TaskToolResult> {
    return markGuarded(async (args, context) => {
      const access = { principal: this.#principal(context) };
      const created = await this.#tasks.create(context);
      const handle = this.#store.handle(created.taskId);
      const { task_id, answer, if_missing } = await this.#tools.start(callerOf(context), {
        id: created.taskId,
        run: async (work) => tool(args, work, handle),
        finish: (result) => handle.complete(result),
        fail: () => handle.fail({ code: ProtocolErrorCode.InternalError, message: FAILURE }),
        cancel: () => this.#store.cancel(created.taskId, access),
      });
      const taskId = (if_missing && task_id) ?? created.taskId;
      // A repeat whose first task is lost still names it, so that the buyer finds it gone.
      const { status, createdAt, lastUpdatedAt } =
        (await this.#store.get(taskId, access)) ?? created;
      const _meta = { ...created._meta, ...metaOf(parseAnswer(answer)) };
      return { ...created, taskId, status, createdAt, lastUpdatedAt, _meta };
    });
  }

  /** A scope challenge is the SDK's only way to a 403, which tells a buyer that nothing ran. */
  #turnAwayStrangers(server: McpServer): void {
    const usual = server.resolveScopeChallenge;
    server.resolveScopeChallenge = async (context) => {
      const { method, params } = context.request;
      const caller = { auth: context.authInfo, meta: params?._meta };
      const isForbidden =
        method === "tools/call" && (await this.#tools.isForbidden(server, params?.name, caller));
      return isForbidden ? STRANGER : usual(context);
    };
  }
}
