// The supplier's side of the Tasks extension, on @modelcontextprotocol/server.
import { ProtocolError, ProtocolErrorCode, } from "@modelcontextprotocol/server";
import { TASKS_EXTENSION_ID, TasksExtension, } from "@modelcontextprotocol/server/ext/tasks";
import { Counter, FAILURE } from "./counter.js";
import { COMPENSATION_TOOL } from "./wire.js";
const callerOf = ({ http, mcpReq }) => ({
    auth: http?.authInfo,
    meta: mcpReq._meta,
});
const notFound = () => new ProtocolError(ProtocolErrorCode.InvalidParams, "Task not found");
/** The SDK's `TasksExtension`, under a ledger. List it in the server's `extensions`. */
export class Guard {
    id = TASKS_EXTENSION_ID;
    #counter;
    #store;
    #tasks;
    #principal;
    constructor(ledger, store, options = {}) {
        this.#counter = new Counter(ledger, options);
        this.#store = store;
        this.#principal =
            options.principal ??
                (({ http }) => http?.authInfo && JSON.stringify([http.authInfo.clientId, http.authInfo.extra?.sub]));
        this.#tasks = new TasksExtension(store, { ...options, principal: this.#principal });
    }
    /** Called by the server. */
    setup(server) {
        this.#tasks.setup(server);
        server.use("tasks/update", async (request, context, next) => {
            // A task that has outlived its state, after a purge or a restore, must not go on.
            if (!(await this.#ownerOf(request.params?.taskId, context)))
                throw notFound();
            return next(request, context);
        });
        server.use("tasks/cancel", async (request, context, next) => {
            const taskId = request.params?.taskId;
            const owner = await this.#ownerOf(taskId, context);
            if (!owner)
                return next(request, context);
            const meta = await this.#counter.cancel(owner, taskId);
            if (!meta)
                return { resultType: "complete" };
            return { ...(await next(request, context)), _meta: meta };
        });
    }
    /** Registers the compensation tool, whose listing carries the ledger's keys. */
    async advertise(server) {
        server.registerTool(COMPENSATION_TOOL, await this.#counter.listing(), (context) => this.#counter.compensate(callerOf(context)));
    }
    /** The callback for `registerTool`, of a tool that has an `inputSchema` and runs as a task. */
    tool(tool) {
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
            if (!task)
                throw notFound();
            const { status, createdAt, lastUpdatedAt } = task;
            return { ...created, taskId, status, createdAt, lastUpdatedAt };
        };
    }
    async #ownerOf(taskId, context) {
        const owner = typeof taskId === "string" && (await this.#counter.ownerOf(callerOf(context), taskId));
        if (owner === false)
            throw notFound();
        return owner;
    }
}
