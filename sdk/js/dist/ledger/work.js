import { Fenced } from "../core/index.js";
export const FAILURE = "The work failed.";
/** Work that is running in this process. It watches for its fence until it is released. */
export class RunningWork {
    delegator;
    id;
    signal;
    #host;
    #work;
    #released = new AbortController();
    constructor(host, work) {
        const fence = new AbortController();
        this.delegator = work.delegator;
        this.id = work.id;
        this.signal = fence.signal;
        this.#host = host;
        this.#work = work;
        // If the watch is lost, the fence still refuses every effect.
        host.run({ supplier: { watch_fence: { work } } }, { signal: this.#released.signal }).then(() => fence.abort(new Fenced(`the work ${work.id} was cancelled`)), () => undefined);
    }
    /** Asks before a status goes out. For `completed` it waits until the ledger agrees, or throws `Fenced`. */
    publish(state, asked) {
        return this.#host.run({ supplier: { publish: { work: this.#work, state, asked } } });
    }
    /** Stops watching. With `undo`, raises the fence, even for a buyer that would never ask. */
    async release(undo) {
        this.#released.abort();
        if (!undo)
            return;
        await this.#host
            .run({ supplier: { cancel: { work: this.#work } } })
            .catch((error) => this.#host.observer.failed(`fencing ${this.id}`, error));
    }
}
