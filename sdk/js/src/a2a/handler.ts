// The request hook: sees every send and cancel, on any replica, before the executor could.

import { statusSetter } from "#runtime";
import { Message, Task } from "@a2a-js/sdk";
import type {
  CancelTaskRequest,
  GetTaskRequest,
  SendMessageRequest,
  StreamResponse,
} from "@a2a-js/sdk";
import {
  A2AError,
  RequestMalformedError,
  RestRequestMalformedError,
  TaskNotCancelableError,
  TaskNotFoundError,
} from "@a2a-js/sdk/errors";
import {
  STATE_HEADERS_KEY,
  type A2ARequestHandler,
  type ServerCallContext,
} from "@a2a-js/sdk/server";
import type { Options } from "../core/index.js";
import type { Host } from "../host/host.js";
import { Inbound, parseAnswer, type Refusal, type Verdict } from "../ledger/inbound.js";
import { sleep } from "../waiting.js";
import { EXTENSION, setCall, stateName, stateNamed, withAnswer, type Call } from "./call.js";

type Handler = A2ARequestHandler;
type DelegatorOf = (context: ServerCallContext) => string | undefined | Promise<string | undefined>;

const FORBIDDEN = 403;
const TASK_POLL_MS = 50;

const ERRORS: Record<Refusal, (message: string) => Error> = {
  forbidden: (message) => new RestRequestMalformedError({ message, statusCode: FORBIDDEN }),
  task_not_found: (message) => new TaskNotFoundError(message),
  not_cancelable: (message) => new TaskNotCancelableError(message),
  invalid: (message) => new RequestMalformedError(message),
  unavailable: (message) => new A2AError(message),
};

export class GuardedHandler implements Handler {
  readonly #inbound: Inbound;
  readonly #setStatus = statusSetter();

  constructor(
    host: Host,
    private readonly inner: Handler,
    private readonly delegatorOf: DelegatorOf,
  ) {
    this.#inbound = new Inbound(host, (kind, message) => ERRORS[kind](message));
  }

  async sendMessage(
    params: SendMessageRequest,
    context: ServerCallContext,
  ): Promise<Message | Task> {
    const call = await this.#receiveMessage(params, context);
    if ("messageId" in call) return call;
    try {
      return await this.inner.sendMessage(params, context);
    } catch (error) {
      // The SDK throws when an executor publishes nothing, as it does for work that is not started.
      const task = await this.#notStarted(call, context);
      if (task) return task;
      throw error;
    }
  }

  async *sendMessageStream(
    params: SendMessageRequest,
    context: ServerCallContext,
  ): AsyncGenerator<StreamResponse, void, undefined> {
    const call = await this.#receiveMessage(params, context);
    if ("messageId" in call) {
      yield { payload: { $case: "message", value: call } };
      return;
    }
    const events = this.inner.sendMessageStream(params, context);
    try {
      for (let next = await events.next(); !next.done; next = await events.next()) yield next.value;
    } finally {
      // The SDK saves events only as they are read, and a client that leaves must not stop that.
      void this.#drain(events);
    }
    const task = await this.#notStarted(call, context);
    if (task) yield { payload: { $case: "task", value: task } };
  }

  async cancelTask(params: CancelTaskRequest, context: ServerCallContext): Promise<Task> {
    const { id, tenant } = params;
    const { fenced } = await this.#receive(context, { cancel: { task_id: id } });
    if (!fenced) return this.inner.cancelTask(params, context);
    const task = await this.inner.cancelTask(params, context).catch((error: unknown) => {
      // The task has failed, and the fence is up all the same.
      if (!(error instanceof TaskNotCancelableError)) throw error;
      return this.inner.getTask({ id, tenant }, context);
    });
    return withAnswer(task, await this.#inbound.answer(fenced.work));
  }

  async getTask(params: GetTaskRequest, context: ServerCallContext): Promise<Task> {
    const task = await this.inner.getTask(params, context);
    const read = { task_id: task.id, state: stateName(task.status?.state) };
    const { answer } = await this.#inbound.receive(() => undefined, { read });
    return withAnswer(task, parseAnswer(answer?.answer));
  }

  getAgentCard: Handler["getAgentCard"] = () => this.inner.getAgentCard();
  getAuthenticatedExtendedAgentCard: Handler["getAuthenticatedExtendedAgentCard"] = (...args) =>
    this.inner.getAuthenticatedExtendedAgentCard(...args);
  listTasks: Handler["listTasks"] = (...args) => this.inner.listTasks(...args);
  resubscribe: Handler["resubscribe"] = (...args) => this.inner.resubscribe(...args);
  createTaskPushNotificationConfig: Handler["createTaskPushNotificationConfig"] = (...args) =>
    this.inner.createTaskPushNotificationConfig(...args);
  getTaskPushNotificationConfig: Handler["getTaskPushNotificationConfig"] = (...args) =>
    this.inner.getTaskPushNotificationConfig(...args);
  listTaskPushNotificationConfigs: Handler["listTaskPushNotificationConfigs"] = (...args) =>
    this.inner.listTaskPushNotificationConfigs(...args);
  deleteTaskPushNotificationConfig: Handler["deleteTaskPushNotificationConfig"] = (...args) =>
    this.inner.deleteTaskPushNotificationConfig(...args);

  /** Answers a request for compensation itself, and passes work on to the executor. */
  async #receiveMessage(
    { message: sent }: SendMessageRequest,
    context: ServerCallContext,
  ): Promise<Call | Message> {
    const message = {
      envelope: JSON.stringify(sent?.metadata?.[EXTENSION]),
      task_id: sent?.taskId || undefined,
      context_id: sent?.contextId || undefined,
      reference_task_ids: sent?.referenceTaskIds,
    };
    const { work, answer } = await this.#receive(context, { message });
    if (message.envelope !== undefined) context.addActivatedExtension(EXTENSION);
    if (!work) return Message.fromJSON(parseAnswer(answer?.message));
    const card = () => this.inner.getAgentCard();
    return setCall(context, { inbound: this.#inbound, arrival: work, card });
  }

  async #receive(context: ServerCallContext, request: Options): Promise<Verdict> {
    try {
      return await this.#inbound.receive(() => this.delegatorOf(context), request);
    } catch (error) {
      if ((error as { statusCode?: number }).statusCode === FORBIDDEN) {
        this.#setStatus(context.state.get(STATE_HEADERS_KEY) as object, FORBIDDEN);
      }
      throw error;
    }
  }

  /** The first task, for work that was sent before. It may not have been saved yet, or be lost. */
  async #notStarted(
    { repeat, refusal }: Call,
    context: ServerCallContext,
  ): Promise<Task | undefined> {
    if (refusal) throw refusal;
    if (!repeat?.task_id) return undefined;
    const { task_id: id, contextId, if_missing: missing } = repeat;
    const read = () => this.inner.getTask({ id, tenant: context.tenant ?? "" }, context);
    const until = performance.now() + (missing?.wait ?? 0);
    let task: Task | undefined;
    while (!(task = await read().catch(unlessNotFound)) && performance.now() < until) {
      await sleep(TASK_POLL_MS);
    }
    const state = stateNamed(missing?.state ?? "submitted");
    task ??= Task.fromJSON({ id, contextId, status: { state } });
    return withAnswer(task, parseAnswer(repeat.answer));
  }

  async #drain(events: AsyncGenerator<StreamResponse>): Promise<void> {
    try {
      while (!(await events.next()).done);
    } catch (error) {
      this.#inbound.host.observer.failed("saving a task's events", error);
    }
  }
}

function unlessNotFound(error: unknown): undefined {
  if (error instanceof TaskNotFoundError) return undefined;
  throw error;
}
