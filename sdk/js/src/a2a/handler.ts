// The request hook: sees every send and cancel, on any replica, before the executor could.

import type {
  CancelTaskRequest,
  Message,
  SendMessageRequest,
  StreamResponse,
  Task,
} from "@a2a-js/sdk";
import {
  A2AError,
  RequestMalformedError,
  TaskNotCancelableError,
  TaskNotFoundError,
} from "@a2a-js/sdk/errors";
import type { A2ARequestHandler, ServerCallContext } from "@a2a-js/sdk/server";
import { InvalidInput, NotAllowed, TooLarge } from "../core/index.js";
import type { Desk } from "../ledger/desk.js";
import type { Owner } from "../ledger/journal.js";
import { agentMessage, EXTENSION, setCall, type Call } from "./call.js";

type Handler = A2ARequestHandler;
type DelegatorOf = (context: ServerCallContext) => string | undefined | Promise<string | undefined>;

/** How long a repeated send waits for the first one to have saved its task. */
const FIRST_SEND_MS = 2000;

export class GuardedHandler implements Handler {
  constructor(
    private readonly desk: Desk,
    private readonly inner: Handler,
    private readonly delegatorOf: DelegatorOf,
  ) {}

  async sendMessage(
    params: SendMessageRequest,
    context: ServerCallContext,
  ): Promise<Message | Task> {
    const call = await this.#receive(params, context);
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
    const call = await this.#receive(params, context);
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
    const owner = await this.#translated(async () => {
      const found = await this.#ownerOf(params.id, context);
      if (!found) return undefined;
      if (await this.desk.cancel(found, params.id)) return found;
      throw new TaskNotCancelableError(`Task not cancelable: ${params.id}`);
    });
    const task = await this.inner.cancelTask(params, context);
    if (!owner) return task;
    const answer = await this.#translated(() => this.desk.answer(owner));
    return { ...task, metadata: { ...task.metadata, [EXTENSION]: answer } };
  }

  getAgentCard: Handler["getAgentCard"] = () => this.inner.getAgentCard();
  getAuthenticatedExtendedAgentCard: Handler["getAuthenticatedExtendedAgentCard"] = (...args) =>
    this.inner.getAuthenticatedExtendedAgentCard(...args);
  getTask: Handler["getTask"] = (...args) => this.inner.getTask(...args);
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
  #receive(
    { message: sent }: SendMessageRequest,
    context: ServerCallContext,
  ): Promise<Call | Message> {
    return this.#translated(async () => {
      const card = () => this.inner.getAgentCard();
      if (sent?.taskId) {
        // A task that has outlived its state, after a purge or a restore, must not start afresh.
        const owner = await this.#ownerOf(sent.taskId, context);
        if (!owner) throw new TaskNotFoundError(`Task not found: ${sent.taskId}`);
        return setCall(context, { message: { delegator: owner.delegator }, owner, card });
      }
      const envelope: unknown = sent?.metadata?.[EXTENSION];
      const message = this.desk.message(await this.delegatorOf(context), envelope);
      if (envelope !== undefined) context.addActivatedExtension(EXTENSION);
      if (!this.desk.asksCompensation(message)) return setCall(context, { message, card });
      const answer = await this.desk.compensate(message);
      const text = answer?.receipt ? "The receipt is attached." : "Compensation is pending.";
      return agentMessage(text, { contextId: sent?.contextId || crypto.randomUUID() }, answer);
    });
  }

  /** Another delegator's task is not found, as A2A requires. */
  async #ownerOf(taskId: string, context: ServerCallContext): Promise<Owner | undefined> {
    const owner = await this.desk.journal.ownerOf(taskId);
    const speaker = this.desk.speaker(await this.delegatorOf(context), owner?.delegator);
    if (owner && owner.delegator !== speaker)
      throw new TaskNotFoundError(`Task not found: ${taskId}`);
    return owner;
  }

  async #notStarted(
    { repeatOf: id, refusal }: Call,
    context: ServerCallContext,
  ): Promise<Task | undefined> {
    if (refusal !== undefined) throw this.#translate(refusal);
    if (id === undefined) return undefined;
    const read = () => this.inner.getTask({ id, tenant: context.tenant ?? "" }, context);
    const probe = () => read().catch(() => undefined);
    return (
      (await this.desk.journal.changes.until(id, probe, { timeoutMs: FIRST_SEND_MS }, 50)) ?? read()
    );
  }

  async #drain(events: AsyncGenerator<StreamResponse>): Promise<void> {
    try {
      while (!(await events.next()).done);
    } catch (error) {
      this.desk.observer.failed("saving a task's events", error);
    }
  }

  #translated<T>(body: () => Promise<T>): Promise<T> {
    return body().catch((error: unknown) => {
      throw this.#translate(error);
    });
  }

  /** The caller hears of its own mistakes, and nothing of ours. */
  #translate(error: unknown): Error {
    if (error instanceof A2AError) return error;
    if (error instanceof NotAllowed || error instanceof InvalidInput || error instanceof TooLarge) {
      return new RequestMalformedError(error.message);
    }
    this.desk.observer.failed("a request to the ledger", error);
    return new A2AError("The ledger is unavailable.");
  }
}
