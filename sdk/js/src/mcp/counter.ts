// The supplier's side of MCP Tasks, as far as the two revisions are alike.

import { Fenced, InvalidInput, NotAllowed, TooLarge, type JsonObject } from "../core/index.js";
import type { Desk } from "../ledger/desk.js";
import type { Owner } from "../ledger/journal.js";
import type { Ledger } from "../ledger/ledger.js";
import type { Work } from "../ledger/work.js";
import { unlessAborted } from "../waiting.js";
import { META_KEY, type ToolResult } from "./wire.js";

/** What the server's token verifier found. */
export interface AuthInfo {
  clientId: string;
  extra?: Record<string, unknown>;
}

export interface GuardOptions {
  /** The delegator that a caller speaks for. The default is `extra.sub`, or else the client's id. */
  delegatorOf?: (auth: AuthInfo) => string | undefined | Promise<string | undefined>;
}

export interface Caller {
  auth?: AuthInfo;
  meta?: Record<string, unknown>;
}

/** A task that the server has just made, in its own store. */
export interface NewTask<Result> {
  id: string;
  run(work: Work): Promise<Result>;
  finish(result: Result): Promise<void>;
  fail(): Promise<void>;
  cancel(): Promise<unknown>;
}

const subject = ({ clientId, extra }: AuthInfo): string =>
  typeof extra?.sub === "string" ? extra.sub : clientId;

export const FAILURE = "The work failed.";

export class Counter {
  readonly #desk: Desk;

  constructor(
    private readonly ledger: Ledger,
    private readonly options: GuardOptions,
  ) {
    this.#desk = ledger.desk;
  }

  /** How the compensation tool is listed. */
  async listing(): Promise<{ description: string; _meta: JsonObject }> {
    const description =
      "Undoes delegated work and gives a signed receipt. For Holdback clients, not for models.";
    return { description, _meta: { [META_KEY]: (await this.ledger.extension()).params } };
  }

  compensate(caller: Caller): Promise<{ content: []; _meta: JsonObject }> {
    return this.#discreetly(async () => {
      const message = this.#desk.message(await this.#name(caller), caller.meta?.[META_KEY]);
      if (!this.#desk.asksCompensation(message))
        throw new InvalidInput("the call does not ask for compensation");
      return { content: [], _meta: { [META_KEY]: await this.#desk.compensate(message) } };
    });
  }

  /** Starts the work in the background. Gives the task to answer with: for a repeat, the first. */
  start<Result extends ToolResult>(caller: Caller, task: NewTask<Result>): Promise<string> {
    return this.#discreetly(async () => {
      let started = false;
      try {
        const message = this.#desk.message(await this.#name(caller), caller.meta?.[META_KEY]);
        const { decision, view } = await this.#desk.admit({ ...message, taskId: task.id });
        started = decision === "start";
        if (started) this.#run(view, task).catch((error: unknown) => this.#failed(view, error));
        return decision === "repeat" ? (view.taskId ?? task.id) : task.id;
      } finally {
        if (!started) await task.cancel();
      }
    });
  }

  /** The state behind a task: undefined if it has none, and false if it is another delegator's. */
  ownerOf(caller: Caller, taskId: string): Promise<Owner | undefined | false> {
    return this.#discreetly(async () => {
      const owner = await this.#desk.journal.ownerOf(taskId);
      return (
        owner &&
        owner.delegator === this.#desk.speaker(await this.#name(caller), owner.delegator) &&
        owner
      );
    });
  }

  /** Raises the fence. Gives the `_meta` to answer with, or undefined if the work has completed. */
  cancel(owner: Owner, taskId: string): Promise<JsonObject | undefined> {
    return this.#discreetly(async () =>
      (await this.#desk.cancel(owner, taskId))
        ? { [META_KEY]: await this.#desk.answer(owner) }
        : undefined,
    );
  }

  async #run<Result extends ToolResult>(owner: Owner, task: NewTask<Result>): Promise<void> {
    const work = this.#desk.start(owner);
    try {
      const result = await unlessAborted(task.run(work), work.signal);
      if (result.isError) await this.#desk.cancel(owner, task.id);
      else await work.complete();
      await task.finish(result);
    } catch (error) {
      if (error instanceof Fenced || work.signal.aborted) return void (await task.cancel());
      this.#failed(owner, error);
      await task.fail();
      await this.#desk.cancel(owner, task.id);
    } finally {
      work.release();
    }
  }

  #failed({ id }: Owner, error: unknown): void {
    this.#desk.observer.failed(`the tool of ${id}`, error);
  }

  async #name({ auth }: Caller): Promise<string | undefined> {
    return auth && (this.options.delegatorOf ?? subject)(auth);
  }

  /** The SDK sends an error's message to the caller, who should hear only of its own mistakes. */
  async #discreetly<T>(body: () => Promise<T>): Promise<T> {
    try {
      return await body();
    } catch (cause) {
      if (cause instanceof NotAllowed || cause instanceof InvalidInput || cause instanceof TooLarge)
        throw cause;
      this.#desk.observer.failed("a request to the ledger", cause);
      throw new Error("The ledger is unavailable.", { cause });
    }
  }
}
