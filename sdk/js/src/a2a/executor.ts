// Runs an executor under the fence. Its events pass through the ledger on their way to the SDK.

import { AgentCard, Task, type Message, type TaskStatus } from "@a2a-js/sdk";
import {
  AgentEvent,
  DefaultExecutionEventBus,
  STATE_HEADERS_KEY,
  type AgentExecutionEvent,
  type AgentExecutor,
  type ExecutionEventBus,
  type RequestContext,
} from "@a2a-js/sdk/server";
import { Fenced, NotAllowed, type admission, type Options } from "../core/index.js";
import type { Host } from "../host/host.js";
import { parseAnswer, type Admitted } from "../ledger/inbound.js";
import { FAILURE, RunningWork, type Work } from "../ledger/work.js";
import { unlessAborted } from "../waiting.js";
import { agentMessage, callOf, stateName, stateNamed, withAnswer, type Call } from "./call.js";

/** The SDK's `AgentExecutor`, which is also given its work. `cancelTask` is for your own cleanup. */
export interface Executor {
  execute(request: RequestContext, bus: ExecutionEventBus, work: Work): Promise<void>;
  cancelTask?(taskId: string, bus: ExecutionEventBus): Promise<void>;
}

type Grant = admission.Grant | undefined;

/** How to tell whether a task's creator could read and answer a question. */
export interface QuestionOptions {
  /** What a caller was granted. The default is its bearer token. */
  grantOf?: ((request: RequestContext) => Grant | Promise<Grant>) | undefined;
  /** The skill that a message is for. The default is the card's only skill, if it has just one. */
  skillOf?: ((message: Message) => string | undefined) | undefined;
}

const status = (state: string, message?: Message): TaskStatus => ({
  state: stateNamed(state),
  message,
  timestamp: new Date().toISOString(),
});

/** One run of an executor. The task is already published, so all that follows is an update. */
class Relay {
  /** The task has ended without being paid for. */
  needsUndo = false;
  #hasEnded = false;
  #queue = Promise.resolve();

  constructor(
    private readonly ids: { taskId: string; contextId: string },
    private readonly bus: ExecutionEventBus,
    private readonly work: RunningWork,
    private readonly whoIsAsked: () => Promise<Options>,
  ) {}

  /** Publishing is synchronous and the ledger is not, so events queue, in order. */
  take = (event: AgentExecutionEvent): void => {
    this.#queue = this.#queue.then(() => this.#relay(event));
    this.#queue.catch(() => undefined);
  };

  flush(): Promise<void> {
    return this.#queue;
  }

  /** Ends the task of an executor that threw, or was stopped. */
  abandon(state: "failed" | "canceled", text: string): void {
    this.#publish(status(state, agentMessage(text, this.ids)), undefined, true, true);
  }

  async #relay({ kind, data }: AgentExecutionEvent): Promise<void> {
    if (this.#hasEnded) return;
    if (kind === "artifactUpdate") return this.bus.publish(AgentEvent.artifactUpdate(data));
    if (kind === "message") return this.#update(status("completed", { ...data, ...this.ids }));
    if (kind === "task") {
      for (const artifact of (data.artifacts as Task["artifacts"] | undefined) ?? []) {
        const whole = { artifact, append: false, lastChunk: true, metadata: undefined };
        this.bus.publish(AgentEvent.artifactUpdate({ ...this.ids, ...whole }));
      }
    }
    if (data.status) await this.#update(data.status, data.metadata);
  }

  async #update(wanted: TaskStatus, metadata?: Task["metadata"]): Promise<void> {
    this.work.signal.throwIfAborted();
    const name = stateName(wanted.state);
    const asked = name.endsWith("_required") ? await this.whoIsAsked() : undefined;
    const { state, text, ends, cancel } = await this.work.publish(name, asked);
    if (text === null) this.#publish(wanted, metadata, ends, cancel);
    else this.#publish(status(state, agentMessage(text, this.ids)), undefined, ends, cancel);
  }

  #publish(next: TaskStatus, metadata: Task["metadata"], ends: boolean, undo: boolean): void {
    if (this.#hasEnded) return;
    [this.#hasEnded, this.needsUndo] = [ends, undo];
    this.bus.publish(AgentEvent.statusUpdate({ ...this.ids, status: next, metadata }));
  }
}

export class GuardedExecutor implements AgentExecutor {
  /** The SDK names only the task when it cancels, and an update needs the context too. */
  readonly #contexts = new WeakMap<ExecutionEventBus, string>();

  constructor(
    private readonly host: Host,
    private readonly inner: Executor,
    private readonly options: QuestionOptions,
  ) {}

  execute = async (request: RequestContext, bus: ExecutionEventBus): Promise<void> => {
    const call = callOf(request.context);
    if (!call) throw new NotAllowed("serve ledger.guard(handler), not the handler itself");
    const { taskId, contextId } = request;
    this.#contexts.set(bus, contextId);

    let admitted: Admitted;
    try {
      admitted = await call.inbound.admit(call.arrival, taskId);
    } catch (error) {
      call.refusal = error as Error;
      return;
    }
    if (admitted.decision === "repeat") {
      call.repeat = { ...admitted, contextId };
      return;
    }

    // The ledger now names this task, so it must exist even if the executor is slow to say so.
    const task = request.task ?? Task.fromJSON({ id: taskId, contextId });
    if (admitted.decision === "reject") {
      const answer = parseAnswer(admitted.answer);
      const message = agentMessage(admitted.text ?? "", { taskId, contextId }, answer);
      const rejected = { ...task, status: status("rejected", message) };
      return bus.publish(AgentEvent.task(withAnswer(rejected, answer)));
    }
    bus.publish(
      AgentEvent.task({ ...task, status: status(request.task ? "working" : "submitted") }),
    );
    const work = new RunningWork(this.host, admitted.work);
    const relay = new Relay({ taskId, contextId }, bus, work, () => this.#asked(request, call));
    await this.#run(request, work, relay);
    await work.release(relay.needsUndo && !work.signal.aborted);
  };

  cancelTask = async (taskId: string, bus: ExecutionEventBus): Promise<void> => {
    // The fence is up by now. The SDK waits for this event, which an executor need not send.
    const ids = { taskId, contextId: this.#contexts.get(bus) ?? "" };
    bus.publish(
      AgentEvent.statusUpdate({ ...ids, status: status("canceled"), metadata: undefined }),
    );
    void Promise.resolve()
      .then(() => this.inner.cancelTask?.(taskId, new DefaultExecutionEventBus()))
      .catch((error: unknown) => this.host.observer.failed(`cancelTask for ${taskId}`, error));
  };

  async #run(request: RequestContext, work: RunningWork, relay: Relay): Promise<void> {
    const events = new DefaultExecutionEventBus().on("event", relay.take);
    const execute = async (): Promise<void> => {
      try {
        await this.inner.execute(request, events, work);
      } finally {
        await relay.flush();
      }
    };
    try {
      await unlessAborted(execute(), work.signal);
    } catch (error) {
      if (error instanceof Fenced) return relay.abandon("canceled", "The work was cancelled.");
      this.host.observer.failed(`the executor of ${work.id}`, error);
      relay.abandon("failed", FAILURE);
    }
  }

  /** The caller who would have to read a question, and answer it. */
  async #asked(request: RequestContext, call: Call): Promise<Options> {
    const { grantOf, skillOf } = this.options;
    const headers = request.context.state.get(STATE_HEADERS_KEY) as Options | undefined;
    return {
      arrived_at: call.arrival.arrived_at,
      card: JSON.stringify(AgentCard.toJSON(await call.card())),
      skill: skillOf?.(request.userMessage),
      ...(grantOf ? { grant: await grantOf(request) } : { authorization: headers?.authorization }),
    };
  }
}
