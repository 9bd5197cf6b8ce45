import { HoldbackError } from "../core/index.js";
import type { Observer } from "../observer.js";
import type { Journal } from "./journal.js";
import type { Work } from "./work.js";
/** Throw this from `apply` only when the downstream system definitely refused. */
export declare class NotApplied extends HoldbackError {
    name: string;
    constructor(message?: string, options?: ErrorOptions);
}
export interface EffectContext {
    /** The idempotency key to pass downstream. It is the same for the attempt, undo and read-back. */
    key: string;
    /** Aborts when the handler's time is up. Pass it to the downstream call. */
    signal: AbortSignal;
}
export interface UndoContext<Result> extends EffectContext {
    /** What `apply` returned, if it was heard from. */
    result?: Result;
}
/** Nothing means undone. A fee, such as "25.00 USD", is what the supplier keeps. */
export type UndoOutcome = void | "not_yet" | "irreversible" | {
    fee: string;
};
export interface EffectDefinition<Value, Result> {
    /** The longest that an attempt can be in flight. One that is unreported is undone after it. */
    leaseMs: number;
    /** It may be tried again at once under the same key. */
    idempotent?: boolean;
    apply(value: Value, context: EffectContext): Result | Promise<Result>;
    /** It must be safe for an effect that never landed, and should block the key downstream. */
    undo(value: Value, context: UndoContext<Result>): UndoOutcome | Promise<UndoOutcome>;
    /** The read-back: true if the effect no longer stands. */
    verify?(value: Value, context: UndoContext<Result>): boolean | Promise<boolean>;
}
/**
 * Performs the effect for `work`, or throws `Fenced`. A repeat gives the recorded result. The value
 * and the result must be JSON; `name` tells several effects of one kind apart. A commit that will be
 * undone, because it came after the fence or after its lease, throws too.
 */
export type Effect<Value, Result> = (work: Work, value: Value, options?: {
    name?: string;
}) => Promise<Result>;
export declare function createEffect<Value, Result>(journal: Journal, observer: Observer, kind: string, definition: Omit<EffectDefinition<Value, Result>, "undo">): Effect<Value, Result>;
