import type { Handled, Handler } from "../core/step.js";
import type { Command } from "../host/command.js";
import type { Host } from "../host/host.js";
import type { Work } from "./work.js";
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
/**
 * Nothing, or true, means undone. A fee, such as "25.00 USD", is what the supplier keeps of what it
 * has undone. Anything else is a failure, and the undo is tried again.
 */
export type UndoOutcome = void | boolean | "not_yet" | "irreversible" | {
    fee: string;
};
export interface EffectDefinition<Value, Result> {
    /** The longest that an attempt can be in flight. One that is unreported is undone after it. */
    leaseMs: number;
    /** It may be tried again at once under the same key. */
    idempotent?: boolean | undefined;
    apply(value: Value, context: EffectContext): Result | Promise<Result>;
    /** It must be safe for an effect that never landed, and should block the key downstream. */
    undo(value: Value, context: UndoContext<Result>): UndoOutcome | Promise<UndoOutcome>;
    /** The read-back: true if the effect no longer stands. */
    verify?: ReadBack<Value, Result>["verify"] | undefined;
}
interface ReadBack<Value, Result> {
    verify(value: Value, context: UndoContext<Result>): boolean | Promise<boolean>;
}
/**
 * Performs the effect for `work`, or throws `Fenced`. A repeat gives the recorded result. The value
 * and the result must be JSON; `name` tells several effects of one kind apart. A commit that will be
 * undone, because it came after the fence or after its lease, throws too.
 */
export type Effect<Value, Result> = (work: Work, value: Value, options?: {
    name?: string | undefined;
}) => Promise<Result>;
export declare function createEffect<Value, Result>(host: Host, kind: string, definition: EffectDefinition<Value, Result>): Effect<Value, Result>;
/** Runs the handler that the engine asks for. */
export declare function runHandler(definition: EffectDefinition<unknown, unknown> | undefined, { role, key, timeout, ...stored }: Handler, command: Command): Promise<Handled>;
export {};
