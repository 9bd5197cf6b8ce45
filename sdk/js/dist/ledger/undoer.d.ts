import { type Signer } from "../keys.js";
import { type Observer } from "../observer.js";
import { type Job, type Source } from "../worker.js";
import type { EffectDefinition } from "./effect.js";
import { type Journal, type Owner } from "./journal.js";
type Reversal = Pick<EffectDefinition<unknown, unknown>, "undo" | "verify">;
export declare class Undoer implements Source {
    #private;
    private readonly journal;
    private readonly observer;
    private readonly issuer;
    private readonly signer;
    constructor(journal: Journal, observer: Observer, issuer: string, signer: Signer);
    define(kind: string, reversal: Reversal): void;
    claim(now: number, limit: number): Promise<Job[]>;
    nextWake(now: number): Promise<number | undefined>;
    /** Performs what is due for one state, until nothing more is. */
    drive(owner: Owner, signal: AbortSignal, claimed?: boolean): Promise<void>;
}
export {};
