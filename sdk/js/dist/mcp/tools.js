// The supplier's side of MCP Tasks, as far as the two revisions are alike.
import { Fenced, NotAllowed } from "../core/index.js";
import { Inbound, parseAnswer, } from "../ledger/inbound.js";
import { RunningWork } from "../ledger/work.js";
import { unlessAborted } from "../waiting.js";
/** The key in `_meta` of the extension's values, and of its parameters on the compensation tool. */
const META_KEY = "holdback/compensation";
export const COMPENSATION_TOOL = "holdback_compensate";
/** The functions that any `Guard.tool` has given. */
const guarded = new WeakSet();
export function markGuarded(handler) {
    guarded.add(handler);
    return handler;
}
const subject = ({ clientId, extra }) => typeof extra?.sub === "string" ? extra.sub : clientId;
export const refusalOf = (error) => error.kind;
export const metaOf = (answer) => answer ? { [META_KEY]: answer } : {};
export class GuardedTools {
    #ledger;
    #options;
    #inbound;
    /** `rpcError` makes the SDK's error for invalid parameters. */
    constructor(ledger, options, rpcError) {
        this.#ledger = ledger;
        this.#options = options;
        this.#inbound = new Inbound(ledger.host, (kind, message) => kind === "unavailable" ? new Error(message) : Object.assign(rpcError(message), { kind }));
    }
    /** How the compensation tool is listed. */
    async listing() {
        const description = "Undoes delegated work and gives a signed receipt. For Holdback clients, not for models.";
        return { description, _meta: { [META_KEY]: (await this.#ledger.extension()).params } };
    }
    /** Refuses delegated work for a tool that is not guarded: its receipt would leave out what it did. */
    async screen(server, name, caller) {
        if (caller.meta?.[META_KEY] === undefined || this.#isOurs(server, name))
            return;
        await this.#call(caller, "unguarded");
    }
    /** Whether a call would be refused because of who makes it. No work is admitted. */
    async isForbidden(server, name, caller) {
        if (!this.#isOurs(server, name))
            return false;
        return this.#call(caller, "guarded").then(() => false, (error) => refusalOf(error) === "forbidden");
    }
    async compensate(caller) {
        const { answer } = await this.#call(caller, "compensation");
        return { content: [], _meta: metaOf(parseAnswer(answer?.answer)) };
    }
    /** Starts the work in the background. For a repeat, `task_id` is the first task's. */
    async start(caller, task) {
        let admitted;
        try {
            const { work } = await this.#call(caller, "guarded");
            if (!work)
                throw new NotAllowed(`compensation is asked of ${COMPENSATION_TOOL}`);
            admitted = await this.#inbound.admit(work, task.id);
            if (admitted.decision === "start")
                void this.#run(admitted.work, task);
            return admitted;
        }
        finally {
            if (admitted?.decision !== "start")
                await task.cancel();
        }
    }
    receive({ auth }, request) {
        const { delegatorOf = subject } = this.#options;
        return this.#inbound.receive(() => auth && delegatorOf(auth), request);
    }
    /** The `_meta` that answers a cancel. */
    async answer(work) {
        return metaOf(await this.#inbound.answer(work));
    }
    #isOurs(server, name) {
        if (name === COMPENSATION_TOOL || this.#options.wrapped?.includes(String(name)))
            return true;
        const handler = server._registeredTools?.[String(name)]?.handler;
        return handler !== undefined && guarded.has(handler.createTask ?? handler);
    }
    #call(caller, tool) {
        const envelope = JSON.stringify(caller.meta?.[META_KEY]);
        return this.receive(caller, { tool_call: { envelope, tool } });
    }
    async #run(id, task) {
        const { host } = this.#ledger;
        const report = (error) => host.observer.failed(`the tool of ${id.id}`, error);
        const work = new RunningWork(host, id);
        let needsUndo = true;
        try {
            const result = await unlessAborted(task.run(work), work.signal);
            needsUndo = (await work.publish(result.isError ? "failed" : "completed")).cancel;
            await task.finish(result);
        }
        catch (error) {
            const wasFenced = error instanceof Fenced || work.signal.aborted;
            if (!wasFenced)
                report(error);
            await (wasFenced ? task.cancel() : task.fail()).catch(report);
        }
        await work.release(needsUndo && !work.signal.aborted);
    }
}
