import { Fenced, ledger } from "../core/index.js";
import { sleep } from "../waiting.js";
import { ownerKey, type Journal, type Owner } from "./journal.js";

/** One delegation, as the code that works on it sees it. Pass it to each effect. */
export interface Work {
  readonly delegator: string;
  readonly id: string;
  /** Aborts with `Fenced` when the work is cancelled, on whichever replica. */
  readonly signal: AbortSignal;
}

const FENCE_POLL_MS = 250;

/** Work that is running in this process. It watches for its fence until it is released. */
export class RunningWork implements Work {
  readonly delegator: string;
  readonly id: string;
  readonly signal: AbortSignal;
  readonly #journal: Journal;
  readonly #released = new AbortController();

  constructor(journal: Journal, { delegator, id }: Owner) {
    const fence = new AbortController();
    this.delegator = delegator;
    this.id = id;
    this.signal = fence.signal;
    this.#journal = journal;
    void this.#watch(fence);
  }

  /** Waits until the ledger lets the task complete. Throws `Fenced`. */
  async complete(): Promise<void> {
    const owner = { delegator: this.delegator, id: this.id };
    while ((await this.#journal.apply(owner, ledger.complete)).decision !== "complete") {
      await sleep(FENCE_POLL_MS, this.signal);
    }
  }

  release(): void {
    this.#released.abort();
  }

  async #watch(fence: AbortController): Promise<void> {
    const owner = { delegator: this.delegator, id: this.id };
    const { signal } = this.#released;
    // While the store is down no effect can begin either, so a failed read only waits.
    const probe = async (): Promise<boolean | undefined> => {
      if (this.#journal.database.closed) return false;
      return (await this.#journal.isFenced(owner).catch(() => false)) || undefined;
    };
    const fenced = await this.#journal.changes
      .until(ownerKey(owner), probe, { signal }, FENCE_POLL_MS)
      .catch(() => false);
    if (fenced) fence.abort(new Fenced(`the work ${this.id} was cancelled`));
  }
}
