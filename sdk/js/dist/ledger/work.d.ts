import { type Options } from "../core/index.js";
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
export declare const FAILURE = "The work failed.";
/** Work that is running in this process. It watches for its fence until it is released. */
export declare class RunningWork implements Work {
    #private;
    readonly delegator: string;
    readonly id: string;
    readonly signal: AbortSignal;
    constructor(host: Host, work: WorkId);
    /** Asks before a status goes out. For `completed` it waits until the ledger agrees, or throws `Fenced`. */
    publish(state: string, asked?: Options): Promise<Publication>;
    /** Stops watching. With `undo`, raises the fence, even for a buyer that would never ask. */
    release(undo: boolean): Promise<void>;
}
