import { type Journal, type Owner } from "./journal.js";
/** One delegation, as the code that works on it sees it. Pass it to each effect. */
export interface Work {
    readonly delegator: string;
    readonly id: string;
    /** Aborts with `Fenced` when the work is cancelled, on whichever replica. */
    readonly signal: AbortSignal;
}
/** Work that is running in this process. It watches for its fence until it is released. */
export declare class RunningWork implements Work {
    #private;
    readonly delegator: string;
    readonly id: string;
    readonly signal: AbortSignal;
    constructor(journal: Journal, { delegator, id }: Owner);
    /** Waits until the ledger lets the task complete. Throws `Fenced`. */
    complete(): Promise<void>;
    release(): void;
}
