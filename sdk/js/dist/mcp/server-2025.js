// The supplier's side of the 2025-11-25 revision's tasks, on @modelcontextprotocol/sdk.
import { isTerminal, } from "@modelcontextprotocol/sdk/experimental/tasks/interfaces.js";
import { CancelTaskRequestSchema, ErrorCode, McpError, } from "@modelcontextprotocol/sdk/types.js";
import { Counter, FAILURE } from "./counter.js";
import { COMPENSATION_TOOL } from "./wire.js";
const DEFAULT_TTL_MS = 24 * 60 * 60 * 1000;
/** The tool and the cancel request both get here, and the store refuses whichever is second. */
async function markCancelled(store, taskId) {
    try {
        await store.updateTaskStatus(taskId, "cancelled");
    }
    catch (error) {
        if (!isTerminal((await store.getTask(taskId)).status))
            throw error;
    }
    return store.getTask(taskId);
}
/** Runs task tools under a ledger, in a server that has a `taskStore`. */
export class Guard {
    #counter;
    constructor(ledger, options = {}) {
        this.#counter = new Counter(ledger, options);
    }
    /** Registers the compensation tool, whose listing carries the ledger's keys, and takes cancels. */
    async advertise(server) {
        server.registerTool(COMPENSATION_TOOL, await this.#counter.listing(), ({ authInfo, _meta }) => this.#counter.compensate({ auth: authInfo, meta: _meta }));
        server.server.setRequestHandler(CancelTaskRequestSchema, async ({ params: { taskId } }, { authInfo, taskStore }) => {
            const owner = await this.#counter.ownerOf({ auth: authInfo }, taskId);
            if (owner === false || !taskStore)
                throw new McpError(ErrorCode.InvalidParams, "Task not found");
            const ended = isTerminal((await taskStore.getTask(taskId)).status);
            const meta = owner ? await this.#counter.cancel(owner, taskId) : {};
            if (ended || !meta)
                throw new McpError(ErrorCode.InvalidParams, "The task has ended");
            return { ...(await markCancelled(taskStore, taskId)), _meta: meta };
        });
    }
    /** The handler for `registerToolTask`, of a tool that has an `inputSchema`. */
    tool(tool) {
        return {
            createTask: async (args, { authInfo, _meta, taskStore, taskRequestedTtl }) => {
                const { taskId: id } = await taskStore.createTask({
                    ttl: taskRequestedTtl ?? DEFAULT_TTL_MS,
                });
                const finish = (result) => taskStore.storeTaskResult(id, result.isError ? "failed" : "completed", result);
                const taskId = await this.#counter.start({ auth: authInfo, meta: _meta }, {
                    id,
                    run: async (work) => tool(args, work),
                    finish,
                    fail: () => finish({ content: [{ type: "text", text: FAILURE }], isError: true }),
                    cancel: () => markCancelled(taskStore, id),
                });
                return { task: await taskStore.getTask(taskId) };
            },
            getTask: (_, { taskId, taskStore }) => taskStore.getTask(taskId),
            getTaskResult: (_, { taskId, taskStore }) => taskStore.getTaskResult(taskId),
        };
    }
}
