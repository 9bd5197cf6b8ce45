import { Fenced, ledger } from "../core/index.js";
import { sleep } from "../waiting.js";
import { ownerKey } from "./journal.js";
const FENCE_POLL_MS = 250;
/** Work that is running in this process. It watches for its fence until it is released. */
export class RunningWork {
    delegator;
    id;
    signal;
    #journal;
    #released = new AbortController();
    constructor(journal, { delegator, id }) {
        const fence = new AbortController();
        this.delegator = delegator;
        this.id = id;
        this.signal = fence.signal;
        this.#journal = journal;
        void this.#watch(fence);
    }
    /** Waits until the ledger lets the task complete. Throws `Fenced`. */
    async complete() {
        const owner = { delegator: this.delegator, id: this.id };
        while ((await this.#journal.apply(owner, ledger.complete)).decision !== "complete") {
            await sleep(FENCE_POLL_MS, this.signal);
        }
    }
    release() {
        this.#released.abort();
    }
    async #watch(fence) {
        const owner = { delegator: this.delegator, id: this.id };
        const { signal } = this.#released;
        // While the store is down no effect can begin either, so a failed read only waits.
        const probe = async () => {
            if (this.#journal.database.closed)
                return false;
            return (await this.#journal.isFenced(owner).catch(() => false)) || undefined;
        };
        const fenced = await this.#journal.changes
            .until(ownerKey(owner), probe, { signal }, FENCE_POLL_MS)
            .catch(() => false);
        if (fenced)
            fence.abort(new Fenced(`the work ${this.id} was cancelled`));
    }
}
