import type { Action, AuditRecord, JsonObject, Keys, Options } from "./types.js";
export interface Terms {
    /** Minted if absent. */
    id?: string | undefined;
    protocol: string;
    endpoint: string;
    delegator: string;
    supplier: string;
    class: string;
    /** In minor units. */
    amount: number;
    currency: string;
    options?: Options | undefined;
}
export type TaskState = "unsent" | "in_doubt" | "working" | "interrupted" | "completed" | "failed" | "canceled" | "rejected" | "gone";
export type Obligation = "open" | "revocation_pending_compensation" | "compensation_unconfirmed" | "escalated" | "closed";
export type Authority = "untracked" | "granted" | "revoking" | "denied";
/** A receipt; a read-back or a refusal; a lease that ran out; or a ruling. */
export type Basis = "signed" | "observed" | "assumed" | "ruled";
/** Amounts are in minor units, and `held + spent + writtenOff + released` is always `amount`. */
export interface View {
    id: string;
    protocol: string;
    delegator: string;
    supplier: string;
    task: TaskState;
    taskId?: string;
    obligation: Obligation;
    authority: Authority;
    /** Why it closed. */
    reason?: string;
    /** What the close rests on. */
    basis?: Basis;
    /** Later evidence contradicts the settlement. */
    disputed: boolean;
    currency: string;
    amount: number;
    held: number;
    spent: number;
    writtenOff: number;
    released: number;
    openedAt: number;
    lastError?: string;
    /** What it has cost in all, with any overrun, return or correction since the close. */
    total: number;
    /** What became of the latest request for approval. */
    approval?: "awaited" | "approved" | "denied" | "lapsed";
    /** Why a person should look at it. */
    needs: string[];
    actor?: string;
    labels: Record<string, string>;
    /** The supplier's own. */
    references: string[];
    detail: Detail;
}
export interface Detail extends JsonObject {
    endpoint: string;
    binding: string;
    class: string;
    cooperative: boolean;
    tenant?: string;
    context?: string;
    budget?: string;
    key?: string;
    basis?: Basis;
    approval?: {
        state: NonNullable<View["approval"]>;
        amount: number;
    };
    last_entry?: number;
}
export interface Step {
    state: string;
    view: View;
    actions: Action[];
    records: AuditRecord[];
    /** What to add to the budget's totals. */
    budgetDelta: {
        held: number;
        spent: number;
        writtenOff: number;
    };
    /** The peer's whole task or answer, as JSON, if this event carried a current one. */
    result?: string;
    /** When to call `advance`. */
    wakeAt?: number;
}
/** What came of an action. With no `status`, `body` says why, and must hold no credential. */
export interface Outcome {
    ticket: string;
    status?: number | undefined;
    body: string;
    /** The `WWW-Authenticate` header. */
    challenge?: string | undefined;
}
export interface Ruling {
    /** A person, or a reconciliation job. */
    by: string;
    verdict: "write_off" | "undone" | "keep";
    amount?: number | undefined;
    reason: string;
}
/** Holds the amount. Nothing is sent until `submit`. */
export declare function open(given: Terms, now: number): Step;
/** Whether the business key is free. False means that this is the holder's own call again. */
export declare function claim(holder: string | undefined, given: Terms): boolean;
/** Hands out `send`. Save the request with it. */
export declare function submit(state: string, now: number): Step;
/** Hands out `answer`, for a task that has not ended and owes no undo. */
export declare function answer(state: string, now: number): Step;
/** The `send` or `answer` that was just handed out, as a whole request that carries `message`. */
export declare function request(state: string, ticket: string, message: object): Action;
/** Hands out the actions that are due. */
export declare function advance(state: string, now: number): Step;
/** Records what came of an action. */
export declare function reply(state: string, outcome: Outcome, now: number): Step;
/** As `reply`, and `options` can also say that a send did not start, or when to try again. */
export declare function report(state: string, outcome: Outcome, options: Options, now: number): Step;
/** Records a stream or push message about the known task. */
export declare function observe(state: string, body: string, now: number): Step;
/** Makes an undo owed. The hold stays. */
export declare function revoke(state: string, options: Options, now: number): Step;
/** Pays for a completed or gone task: all of the hold, or `amount` of it. */
export declare function accept(state: string, amount: number | undefined, now: number): Step;
/** Takes a receipt or a ruling. */
export declare function present(state: string, jws: string, now: number): Step;
/** Stops trusting the supplier: an undo is owed, and its receipts no longer count. */
export declare function revokeIdentity(state: string, options: Options, now: number): Step;
/** Replaces pinned keys. */
export declare function rekey(state: string, options: Options, now: number): Step;
/** Forgets the backoff, so that whatever is owed is due at once. */
export declare function retry(state: string, now: number): Step;
export declare function inspect(state: string, now: number): View;
/** The settled view. Throws `CompensationUnconfirmedError` until there is one. */
export declare function release(state: string, now: number): View;
/** What would close the obligation, a sentence for each way. */
export declare function explain(state: string, now: number): string[];
/** The signing input of a ruling, for the oversight `key`. Sign it, `seal` it and `present` it. */
export declare function draftRuling(state: string, ruling: Ruling, key: Keys, now: number): string;
