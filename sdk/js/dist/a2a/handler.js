// The request hook: sees every send and cancel, on any replica, before the executor could.
import { statusSetter } from "#runtime";
import { Message, Task } from "@a2a-js/sdk";
import { A2AError, RequestMalformedError, RestRequestMalformedError, TaskNotCancelableError, TaskNotFoundError, } from "@a2a-js/sdk/errors";
import { STATE_HEADERS_KEY, } from "@a2a-js/sdk/server";
import { Inbound, parseAnswer } from "../ledger/inbound.js";
import { sleep } from "../waiting.js";
import { EXTENSION, setCall, stateName, stateNamed, withAnswer } from "./call.js";
const FORBIDDEN = 403;
const TASK_POLL_MS = 50;
const ERRORS = {
    forbidden: (message) => new RestRequestMalformedError({ message, statusCode: FORBIDDEN }),
    task_not_found: (message) => new TaskNotFoundError(message),
    not_cancelable: (message) => new TaskNotCancelableError(message),
    invalid: (message) => new RequestMalformedError(message),
    unavailable: (message) => new A2AError(message),
};
export class GuardedHandler {
    inner;
    delegatorOf;
    #inbound;
    #setStatus = statusSetter();
    constructor(host, inner, delegatorOf) {
        this.inner = inner;
        this.delegatorOf = delegatorOf;
        this.#inbound = new Inbound(host, (kind, message) => ERRORS[kind](message));
    }
    async sendMessage(params, context) {
        const call = await this.#receiveMessage(params, context);
        if ("messageId" in call)
            return call;
        try {
            return await this.inner.sendMessage(params, context);
        }
        catch (error) {
            // The SDK throws when an executor publishes nothing, as it does for work that is not started.
            const task = await this.#notStarted(call, context);
            if (task)
                return task;
            throw error;
        }
    }
    async *sendMessageStream(params, context) {
        const call = await this.#receiveMessage(params, context);
        if ("messageId" in call) {
            yield { payload: { $case: "message", value: call } };
            return;
        }
        const events = this.inner.sendMessageStream(params, context);
        try {
            for (let next = await events.next(); !next.done; next = await events.next())
                yield next.value;
        }
        finally {
            // The SDK saves events only as they are read, and a client that leaves must not stop that.
            void this.#drain(events);
        }
        const task = await this.#notStarted(call, context);
        if (task)
            yield { payload: { $case: "task", value: task } };
    }
    async cancelTask(params, context) {
        const { id, tenant } = params;
        const { fenced } = await this.#receive(context, { cancel: { task_id: id } });
        if (!fenced)
            return this.inner.cancelTask(params, context);
        const task = await this.inner.cancelTask(params, context).catch((error) => {
            // The task has failed, and the fence is up all the same.
            if (!(error instanceof TaskNotCancelableError))
                throw error;
            return this.inner.getTask({ id, tenant }, context);
        });
        return withAnswer(task, await this.#inbound.answer(fenced.work));
    }
    async getTask(params, context) {
        const task = await this.inner.getTask(params, context);
        const read = { task_id: task.id, state: stateName(task.status?.state) };
        const { answer } = await this.#inbound.receive(() => undefined, { read });
        return withAnswer(task, parseAnswer(answer?.answer));
    }
    getAgentCard = () => this.inner.getAgentCard();
    getAuthenticatedExtendedAgentCard = (...args) => this.inner.getAuthenticatedExtendedAgentCard(...args);
    listTasks = (...args) => this.inner.listTasks(...args);
    resubscribe = (...args) => this.inner.resubscribe(...args);
    createTaskPushNotificationConfig = (...args) => this.inner.createTaskPushNotificationConfig(...args);
    getTaskPushNotificationConfig = (...args) => this.inner.getTaskPushNotificationConfig(...args);
    listTaskPushNotificationConfigs = (...args) => this.inner.listTaskPushNotificationConfigs(...args);
    deleteTaskPushNotificationConfig = (...args) => this.inner.deleteTaskPushNotificationConfig(...args);
    /** Answers a request for compensation itself, and passes work on to the executor. */
    async #receiveMessage({ message: sent }, context) {
        const message = {
            envelope: JSON.stringify(sent?.metadata?.[EXTENSION]),
            task_id: sent?.taskId || undefined,
            context_id: sent?.contextId || undefined,
            reference_task_ids: sent?.referenceTaskIds,
        };
        const { work, answer } = await this.#receive(context, { message });
        if (message.envelope !== undefined)
            context.addActivatedExtension(EXTENSION);
        if (!work)
            return Message.fromJSON(parseAnswer(answer?.message));
        const card = () => this.inner.getAgentCard();
        return setCall(context, { inbound: this.#inbound, arrival: work, card });
    }
    async #receive(context, request) {
        try {
            return await this.#inbound.receive(() => this.delegatorOf(context), request);
        }
        catch (error) {
            if (error.statusCode === FORBIDDEN) {
                this.#setStatus(context.state.get(STATE_HEADERS_KEY), FORBIDDEN);
            }
            throw error;
        }
    }
    /** The first task, for work that was sent before. It may not have been saved yet, or be lost. */
    async #notStarted({ repeat, refusal }, context) {
        if (refusal)
            throw refusal;
        if (!repeat?.task_id)
            return undefined;
        const { task_id: id, contextId, if_missing: missing } = repeat;
        const read = () => this.inner.getTask({ id, tenant: context.tenant ?? "" }, context);
        const until = performance.now() + (missing?.wait ?? 0);
        let task;
        while (!(task = await read().catch(unlessNotFound)) && performance.now() < until) {
            await sleep(TASK_POLL_MS);
        }
        const state = stateNamed(missing?.state ?? "submitted");
        task ??= Task.fromJSON({ id, contextId, status: { state } });
        return withAnswer(task, parseAnswer(repeat.answer));
    }
    async #drain(events) {
        try {
            while (!(await events.next()).done)
                ;
        }
        catch (error) {
            this.#inbound.host.observer.failed("saving a task's events", error);
        }
    }
}
function unlessNotFound(error) {
    if (error instanceof TaskNotFoundError)
        return undefined;
    throw error;
}
