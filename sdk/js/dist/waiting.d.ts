export interface WaitOptions {
    timeoutMs?: number | undefined;
    /** Ends the wait, and nothing else unless the terms had `revokeOnStop`. */
    signal?: AbortSignal | undefined;
}
/** Resolves after `ms`, or as soon as `signal` aborts. */
export declare function sleep(ms: number, signal?: AbortSignal): Promise<void>;
/** Rejects when `signal` aborts, and leaves `promise` to run on. */
export declare function unlessAborted<T>(promise: Promise<T>, signal?: AbortSignal): Promise<T>;
/** The reason of a signal whose time limit has passed. */
export declare class TimeLimit extends DOMException {
    constructor();
}
/** Runs `body` with a signal that aborts after `ms`, or when `outer` does. */
export declare function limited<T>(ms: number, outer: AbortSignal | undefined, body: (signal: AbortSignal) => Promise<T>): Promise<T>;
/** As `limited`, and rejects at that moment, whether or not `body` heeds its signal. */
export declare const within: typeof limited;
