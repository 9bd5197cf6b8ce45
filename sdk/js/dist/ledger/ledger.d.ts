import { type AgentCard } from "@a2a-js/sdk";
import type { A2ARequestHandler, AgentExecutor, ServerCallContext } from "@a2a-js/sdk/server";
import { type Executor, type QuestionOptions } from "../a2a/executor.js";
import { type Keys } from "../core/index.js";
import type { Gate } from "../gate/gate.js";
import { type Signer } from "../keys.js";
import type { ObserverOptions } from "../observer.js";
import type { KeyValueStore, Store } from "../store/store.js";
import { type Effect, type EffectDefinition } from "./effect.js";
import { Onward } from "./onward.js";
export interface LedgerOptions extends ObserverOptions, QuestionOptions {
    /** Who you are to your buyers: receipts are issued under this. */
    issuer: string;
    signer: Signer;
    /** Older public keys, whose receipts may still be asked for. */
    retiredKeys?: Keys | undefined;
    /** The delegator that an A2A caller speaks for. The default is the authenticated user's name. */
    delegatorOf?: ((context: ServerCallContext) => string | undefined | Promise<string | undefined>) | undefined;
    /** Takes an unauthenticated caller's word for who it is. Anyone can then undo anyone's work. */
    trustMessage?: boolean | undefined;
    /** How long a cancel or compensate waits for the receipt before it answers `pending`: 2 seconds. */
    answerWithinMs?: number | undefined;
    /** The scopes that each operation needs, for the card: `{ cancel: ["tasks:cancel"] }`. */
    scopes?: Record<string, string[]> | undefined;
    /** Unix milliseconds. */
    clock?: (() => number) | undefined;
}
/** The supplier's side: records each effect, undoes cancelled work, and signs a receipt for it. */
export declare class Ledger {
    #private;
    /** `store` is the path of a SQLite file, a postgresql:// URL, or a store of your own. */
    constructor(store: string | Store | KeyValueStore, options: LedgerOptions);
    /** Defines an effect. Define each one before `run`, in every process that shares the store. */
    effect<Value, Result>(kind: string, definition: EffectDefinition<Value, Result>): Effect<Value, Result>;
    /**
     * Defines the effect of delegating further through `gate`. Run both workers.
     *
     * A child stays held until its parent has stood completed for `acceptAfterMs`: an hour. It is
     * then paid for, and a later request to undo the parent returns it.
     */
    onward(gate: Gate, options?: {
        acceptAfterMs?: number | undefined;
    }): Onward;
    /** A copy of the card that declares the compensation extension. */
    advertise(card: AgentCard): Promise<AgentCard>;
    /** Runs an executor under the fence. Give the result to the SDK's request handler. */
    wrap(executor: Executor): AgentExecutor;
    /** Takes cancels and compensation for that request handler. Serve the result in its place. */
    guard(handler: A2ARequestHandler): A2ARequestHandler;
    /** The worker: undoes, reads back and signs, across restarts, until `signal` or `close`. */
    run(signal?: AbortSignal): Promise<void>;
    /** In place of `run`, from an alarm or a cron job: does what is due, and gives the next wake-up. */
    runDue(): Promise<number | undefined>;
    /** Stops the worker, and closes a store that the ledger opened. */
    close(): Promise<void>;
}
