import type { Action, AuditRecord, JsonObject, Keys, Options } from "./types.js";
/** The store that a state lives in. */
export interface Home {
    ledger: string;
    purgedThrough?: number | undefined;
}
export interface Message {
    /** Whom the authenticated caller speaks for. */
    delegator: string;
    /** The extension's value, as JSON. Leave it out if the message itself names a task. */
    envelope?: string | undefined;
    taskId?: string | undefined;
}
export interface Address {
    id: string;
    /** Call `fence`, not `admit`. */
    compensate: boolean;
}
export interface Intent {
    kind: string;
    name?: string | undefined;
    /** Any text that is equal for equal arguments. */
    arguments: string;
    leaseMs: number;
    options?: Options | undefined;
}
export interface View {
    delegator: string;
    id: string;
    taskId?: string;
    /** `open`, `completed`, `undoing` or `receipted`. */
    phase: string;
    fenced: boolean;
    finished: boolean;
    attention: boolean;
    openedAt: number;
    /** Once fenced, the extension's value for any answer. */
    answer?: JsonObject;
    lastError?: string;
    detail: JsonObject;
}
export interface Effect {
    key: string;
    kind: string;
    status: string;
    detail: JsonObject;
}
export interface Step {
    state: string;
    view: View;
    decision: string;
    actions: Action[];
    records: AuditRecord[];
    wakeAt?: number;
}
export interface Outcome {
    ticket: string;
    result: "done" | "failed" | "not_yet" | "irreversible";
    options?: Options | undefined;
}
/** A fresh id for a store. */
export declare function mintId(): string;
/** The A2A extension entry for the supplier's card. */
export declare function advertise(at: Home, issuer: string, keys: Keys, options: Options): JsonObject;
/** Where a message's state is stored, under its delegator. */
export declare function locate(message: Message): Address;
/** Takes work, or an answer to it. Decides `start`, `resume`, `repeat` or `reject`. */
export declare function admit(state: string | undefined, at: Home, message: Message, now: number): Step;
/** Saves an intent. Decides `attempt` or `replay`, or throws `Fenced`. */
export declare function begin(state: string, at: Home, intent: Intent, now: number): Step;
/** Reports an attempt as committed, or as definitely refused. */
export declare function report(state: string, at: Home, ticket: string, committed: boolean, now: number): Step;
/** Asks to complete the task. Decides `complete` or `not_yet`, or throws `Fenced`. */
export declare function complete(state: string, at: Home, now: number): Step;
/** Takes a cancel, or a request for compensation. Decides `fenced` or `too_late`. */
export declare function fence(state: string | undefined, at: Home, message: Message, now: number): Step;
/** Hands out the actions that are due. `key` is the public JWK of the signer. */
export declare function advance(state: string, at: Home, issuer: string, key: Keys, now: number): Step;
export declare function reply(state: string, at: Home, outcome: Outcome, now: number): Step;
/** Records that someone undid an effect by hand. */
export declare function repair(state: string, at: Home, key: string, options: Options, now: number): Step;
export declare function inspect(state: string, at: Home, now: number): View;
export declare function effects(state: string, now: number): Effect[];
