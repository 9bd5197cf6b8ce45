import { checkNames } from "./names.js";
/** A longer timer would fire at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;
/** Resolves after `ms`, or as soon as `signal` aborts. */
export function sleep(ms, signal) {
    if (signal?.aborted)
        return Promise.resolve();
    return new Promise((resolve) => {
        const wake = () => {
            clearTimeout(timer);
            signal?.removeEventListener("abort", wake);
            resolve();
        };
        const timer = setTimeout(wake, ms);
        signal?.addEventListener("abort", wake);
    });
}
/** Rejects when `signal` aborts, and leaves `promise` to run on. */
export function unlessAborted(promise, signal) {
    if (!signal)
        return promise;
    return new Promise((resolve, reject) => {
        const abort = () => reject(signal.reason);
        if (signal.aborted)
            abort();
        signal.addEventListener("abort", abort);
        void promise.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
    });
}
/** Aborts with a `TimeoutError` after `ms`, and gives the function that calls that off. */
export function abortAfter(controller, ms) {
    const expire = () => controller.abort(new DOMException("The time limit passed", "TimeoutError"));
    const timer = setTimeout(expire, Math.min(ms, LONGEST_TIMER_MS));
    return () => clearTimeout(timer);
}
/** Lets waiters see this process's writes at once, and other processes' by polling. */
export class Changes {
    #waiters = new Map();
    announce(key) {
        for (const waiter of this.#waiters.get(key) ?? [])
            waiter.abort();
    }
    /** The first value that `probe` gives, or undefined once the time is up. */
    async until(key, probe, options = {}, pollMs = 250) {
        checkNames("a wait's options", options, { timeoutMs: true, signal: true });
        const { timeoutMs = Infinity, signal } = options;
        const deadline = performance.now() + timeoutMs;
        for (;;) {
            signal?.throwIfAborted();
            const changed = new AbortController();
            const waiters = this.#waiters.get(key) ?? new Set();
            this.#waiters.set(key, waiters.add(changed));
            try {
                const value = await probe();
                const left = deadline - performance.now();
                if (value !== undefined || left <= 0)
                    return value;
                await unlessAborted(sleep(Math.min(left, pollMs), changed.signal), signal);
            }
            finally {
                waiters.delete(changed);
                if (waiters.size === 0)
                    this.#waiters.delete(key);
            }
        }
    }
}
