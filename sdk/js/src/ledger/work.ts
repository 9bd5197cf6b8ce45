import { Fenced, type Options } from "../core/index.js";
import type { Host } from "../host/host.js";

/** One delegation, as the code that works on it sees it. Pass it to each effect. */
export interface Work {
  readonly delegator: string;
  readonly id: string;
  /** Aborts with `Fenced` when the work is cancelled, on whichever replica. */
  readonly signal: AbortSignal;
}

export type WorkId = Pick<Work, "delegator" | "id">;

/** The status to publish, in place of the one that was asked for if there is a `text`. */
export interface Publication {
  state: string;
  text: string | null;
  ends: boolean;
  cancel: boolean;
}

export const FAILURE = "The work failed.";

/** Work that is running in this process. It watches for its fence until it is released. */
export class RunningWork implements Work {
  readonly delegator: string;
  readonly id: string;
  readonly signal: AbortSignal;
  readonly #host: Host;
  readonly #work: WorkId;
  readonly #released = new AbortController();

  constructor(host: Host, work: WorkId) {
    const fence = new AbortController();
    this.delegator = work.delegator;
    this.id = work.id;
    this.signal = fence.signal;
    this.#host = host;
    this.#work = work;
    // If the watch is lost, the fence still refuses every effect.
    host.run({ supplier: { watch_fence: { work } } }, { signal: this.#released.signal }).then(
      () => fence.abort(new Fenced(`the work ${work.id} was cancelled`)),
      () => undefined,
    );
  }

  /** Asks before a status goes out. For `completed` it waits until the ledger agrees, or throws `Fenced`. */
  publish(state: string, asked?: Options): Promise<Publication> {
    return this.#host.run({ supplier: { publish: { work: this.#work, state, asked } } });
  }

  /** Stops watching. With `undo`, raises the fence, even for a buyer that would never ask. */
  async release(undo: boolean): Promise<void> {
    this.#released.abort();
    if (!undo) return;
    await this.#host
      .run({ supplier: { cancel: { work: this.#work } } })
      .catch((error: unknown) => this.#host.observer.failed(`fencing ${this.id}`, error));
  }
}
