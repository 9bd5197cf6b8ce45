import type { gate } from "../core/index.js";
import type { WaitOptions } from "../waiting.js";
/** A return at one moment. Its amounts are in minor units of the delegation's currency. */
export interface ReturnView {
    obligation: gate.Obligation;
    /** What the work had cost when the return opened. */
    amount: number;
    credited: number;
    /** Why it closed. */
    reason?: string;
    basis?: gate.Basis;
}
/** A handle on a delegation's latest return. Rule on it, or retry it, through the delegation. */
export declare class Return {
    #private;
    /** As this handle or its delegation last saw it. */
    get view(): ReturnView;
    /** Reads the view from the store. */
    refresh(): Promise<ReturnView>;
    /** Waits for it to close. A timeout throws `CompensationUnconfirmedError`, and credits nothing. */
    settled(options?: WaitOptions): Promise<ReturnView>;
}
