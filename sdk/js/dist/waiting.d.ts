export interface WaitOptions {
    timeoutMs?: number;
    /** Ends the wait, and nothing else. */
    signal?: AbortSignal;
}
/** Resolves after `ms`, or as soon as `signal` aborts. */
export declare function sleep(ms: number, signal?: AbortSignal): Promise<void>;
/** Rejects when `signal` aborts, and leaves `promise` to run on. */
export declare function unlessAborted<T>(promise: Promise<T>, signal?: AbortSignal): Promise<T>;
/** Aborts with a `TimeoutError` after `ms`, and gives the function that calls that off. */
export declare function abortAfter(controller: AbortController, ms: number): () => void;
/** Lets waiters see this process's writes at once, and other processes' by polling. */
export declare class Changes {
    #private;
    announce(key: string): void;
    /** The first value that `probe` gives, or undefined once the time is up. */
    until<T>(key: string, probe: () => Promise<T | undefined>, options?: WaitOptions, pollMs?: number): Promise<T | undefined>;
}
