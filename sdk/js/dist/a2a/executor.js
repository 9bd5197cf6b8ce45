// Runs an executor under the fence. Its events pass through the ledger on their way to the SDK.
import { AgentCard, Task, TaskState } from "@a2a-js/sdk";
import { AgentEvent, DefaultExecutionEventBus, STATE_HEADERS_KEY, } from "@a2a-js/sdk/server";
import { admission, Fenced, InvalidInput, NotAllowed } from "../core/index.js";
import { unlessAborted } from "../waiting.js";
import { agentMessage, callOf, EXTENSION } from "./call.js";
const { TASK_STATE_SUBMITTED: SUBMITTED, TASK_STATE_WORKING: WORKING, TASK_STATE_INPUT_REQUIRED: INPUT_REQUIRED, TASK_STATE_AUTH_REQUIRED: AUTH_REQUIRED, TASK_STATE_COMPLETED: COMPLETED, TASK_STATE_FAILED: FAILED, TASK_STATE_CANCELED: CANCELED, TASK_STATE_REJECTED: REJECTED, } = TaskState;
const status = (state, message) => ({
    state,
    message,
    timestamp: new Date().toISOString(),
});
function bearerGrant({ context }) {
    const headers = context.state.get(STATE_HEADERS_KEY);
    const token = /^bearer\s+(\S+)/i.exec(headers?.authorization ?? "")?.[1];
    return token === undefined ? undefined : { token };
}
/** One run of an executor. The task is already published, so all that follows is an update. */
class Relay {
    ids;
    bus;
    work;
    mayInterrupt;
    ending;
    #queue = Promise.resolve();
    constructor(ids, bus, work, mayInterrupt) {
        this.ids = ids;
        this.bus = bus;
        this.work = work;
        this.mayInterrupt = mayInterrupt;
    }
    /** Publishing is synchronous and the ledger is not, so events queue, in order. */
    take = (event) => {
        this.#queue = this.#queue.then(() => this.#relay(event));
        this.#queue.catch(() => undefined);
    };
    flush() {
        return this.#queue;
    }
    end(state, text) {
        this.#publish(status(state, agentMessage(text, this.ids)));
    }
    async #relay({ kind, data }) {
        if (this.ending)
            return;
        if (kind === "artifactUpdate")
            return this.bus.publish(AgentEvent.artifactUpdate(data));
        if (kind === "message")
            return this.#update(status(COMPLETED, { ...data, ...this.ids }));
        if (kind === "task") {
            for (const artifact of data.artifacts ?? []) {
                const update = {
                    ...this.ids,
                    artifact,
                    append: false,
                    lastChunk: true,
                    metadata: undefined,
                };
                this.bus.publish(AgentEvent.artifactUpdate(update));
            }
        }
        if (data.status)
            await this.#update(data.status, data.metadata);
    }
    async #update(next, metadata) {
        this.work.signal.throwIfAborted();
        if (next.state === COMPLETED)
            await this.work.complete();
        if ([INPUT_REQUIRED, AUTH_REQUIRED].includes(next.state) && !(await this.mayInterrupt())) {
            return this.end(FAILED, "The task needs input, which its creator's token could not read or give.");
        }
        this.#publish(next, metadata);
    }
    #publish(next, metadata) {
        if (this.ending)
            return;
        if ([COMPLETED, FAILED, CANCELED, REJECTED].includes(next.state))
            this.ending = next.state;
        this.bus.publish(AgentEvent.statusUpdate({ ...this.ids, status: next, metadata }));
    }
}
export class GuardedExecutor {
    desk;
    inner;
    options;
    /** The SDK names only the task when it cancels, and an update needs the context too. */
    #contexts = new WeakMap();
    constructor(desk, inner, options) {
        this.desk = desk;
        this.inner = inner;
        this.options = options;
    }
    execute = async (request, bus) => {
        const call = callOf(request.context);
        if (!call)
            throw new NotAllowed("serve ledger.guard(handler), not the handler itself");
        const { taskId, contextId } = request;
        this.#contexts.set(bus, contextId);
        let step;
        try {
            step = await this.desk.admit({ ...call.message, taskId }, call.owner);
        }
        catch (error) {
            call.refusal = error;
            return;
        }
        const { decision, view } = step;
        if (decision === "repeat") {
            call.repeatOf = view.taskId;
            return;
        }
        // The ledger now names this task, so it must exist even if the executor is slow to say so.
        const task = request.task ?? Task.fromJSON({ id: taskId, contextId });
        if (decision === "reject") {
            const message = agentMessage("The work was withdrawn, or is not for this ledger.", { taskId, contextId }, view.answer);
            const metadata = { ...task.metadata, ...(view.answer && { [EXTENSION]: view.answer }) };
            return bus.publish(AgentEvent.task({ ...task, metadata, status: status(REJECTED, message) }));
        }
        bus.publish(AgentEvent.task({ ...task, status: status(request.task ? WORKING : SUBMITTED) }));
        const work = this.desk.start(view);
        const relay = new Relay({ taskId, contextId }, bus, work, () => this.#mayInterrupt(request, call));
        await this.#run(request, work, relay);
        // Work that failed is undone at once, even for a buyer that would never ask.
        if (relay.ending && relay.ending !== COMPLETED && !work.signal.aborted) {
            await this.desk
                .cancel(view, taskId)
                .catch((error) => this.desk.observer.failed(`fencing ${view.id}`, error));
        }
    };
    cancelTask = async (taskId, bus) => {
        // The fence is up by now. The SDK waits for this event, which an executor need not send.
        const contextId = this.#contexts.get(bus) ?? "";
        bus.publish(AgentEvent.statusUpdate({ taskId, contextId, status: status(CANCELED), metadata: undefined }));
        void Promise.resolve()
            .then(() => this.inner.cancelTask?.(taskId, new DefaultExecutionEventBus()))
            .catch((error) => this.desk.observer.failed(`cancelTask for ${taskId}`, error));
    };
    async #run(request, work, relay) {
        const events = new DefaultExecutionEventBus().on("event", relay.take);
        const execute = async () => {
            try {
                await this.inner.execute(request, events, work);
            }
            finally {
                await relay.flush();
            }
        };
        try {
            await unlessAborted(execute(), work.signal);
        }
        catch (error) {
            if (error instanceof Fenced)
                return relay.end(CANCELED, "The work was cancelled.");
            this.desk.observer.failed(`the executor of ${work.id}`, error);
            relay.end(FAILED, "The work failed.");
        }
        finally {
            work.release();
        }
    }
    async #mayInterrupt(request, call) {
        const { grantOf, skillOf } = this.options;
        const grant = await (grantOf ?? bearerGrant)(request);
        if (!grant)
            return true;
        const card = await call.card();
        const onlySkill = card.skills.length === 1 ? card.skills[0]?.id : undefined;
        const skill = skillOf ? skillOf(request.userMessage) : onlySkill;
        const { prepared } = admission.prepare(JSON.stringify(AgentCard.toJSON(card)));
        try {
            return admission.mayInterrupt(prepared, grant, { skill }, this.desk.journal.clock());
        }
        catch (error) {
            // An opaque token shows nothing either way.
            if (error instanceof InvalidInput && !grantOf)
                return true;
            throw error;
        }
    }
}
