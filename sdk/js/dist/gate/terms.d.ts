import type { Options } from "../core/index.js";
/** A place that takes the token. Give one of the two ways to ask it. */
export interface Surface {
    name: string;
    /** RFC 7662. */
    introspectionEndpoint?: string | undefined;
    /** A harmless GET, which answers 2xx to a live token and 401 to a dead one. */
    probeUrl?: string | undefined;
    /** For how long it may go on trusting an earlier answer about the token. */
    cacheWindowMs?: number | undefined;
}
export interface Authority {
    /** RFC 7009. The credentials must have a `client`. */
    revocationEndpoint: string;
    /** Authority is `denied` once each has been seen to refuse the token. */
    surfaces: Surface[];
    /** The token's own end. */
    expiresAt?: Date | number | undefined;
    /** The longest wait between probes. */
    probeEveryMs?: number | undefined;
}
export interface Terms {
    /** The most that the work may cost, such as "1250.00 USD". */
    hold: string;
    skill?: string | undefined;
    /** Delegates with no skill named, although the token would not cover some skill. */
    anySkill?: boolean | undefined;
    /** A business key. The same call again returns the same delegation, and sends nothing. */
    key?: string | undefined;
    /** The name of the budget that the hold counts against. */
    budget?: string | undefined;
    /** More budgets. The hold counts against all of them, or is refused. */
    budgets?: readonly string[] | undefined;
    /** Who asks for the work: a person or an agent. */
    actor?: string | undefined;
    /** Your own names for it, such as a cost centre. */
    labels?: Readonly<Record<string, string>> | undefined;
    /** The supplier's own reference, if it is known already, as a quote's number is. */
    reference?: string | undefined;
    /** What is ordered, in a few words. By default it is taken from the request. */
    summary?: string | undefined;
    /** The name of one of the gate's `recipes`, whose `price` and `ref` read the work's result. */
    reader?: string | undefined;
    /** The closed delegation that this one replaces under `key`. */
    supersedes?: string | undefined;
    /** Allows `supersedes` after a write-off, when the first order may still stand. */
    acceptDuplicate?: boolean | undefined;
    /** Minted by default, and never reused. */
    id?: string | undefined;
    /** What kind of work this is. The default is "procurement". */
    class?: string | undefined;
    exemption?: "read_only" | "shared_coordinator" | undefined;
    /** With "manual", completed work stays held until `accept`. */
    settle?: "on_completion" | "manual" | undefined;
    /** The most that the supplier may keep of undone work, such as "25.00 USD". */
    feeCap?: string | undefined;
    /** How long a send may take. Until then it may have started, so only a write-off can be ruled. */
    sendWithinMs?: number | undefined;
    confirmWithinMs?: number | undefined;
    staleAfterMs?: number | undefined;
    /** Work that has not completed by then is revoked. */
    deadline?: Date | number | undefined;
    /** The wait before the first poll. */
    pollAfterMs?: number | undefined;
    /** The longest wait between polls. */
    pollEveryMs?: number | undefined;
    /** The A2A context to work in. */
    context?: string | undefined;
    /** Any label, for the timeline. */
    policyVersion?: string | undefined;
    /** Revokes the work's token once an undo is owed. The token must be this work's alone. */
    authority?: Authority | undefined;
    /** Once the hold is saved, this only ends the wait for the first answer: the call returns. */
    signal?: AbortSignal | undefined;
    /**
     * If `signal` aborts during the call, or that of `result` or `settled` on the handle that it gives,
     * the work is revoked, unless it has been paid for. The signal's reason is then thrown.
     */
    revokeOnStop?: boolean | undefined;
}
export declare function termsOf(terms: Terms): Options;
