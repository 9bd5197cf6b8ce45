import { type AuditRecord, type gate, type JsonObject, type Keys } from "../core/index.js";
import { type Signer } from "../keys.js";
import { type WaitOptions } from "../waiting.js";
import { type Attribution } from "./books.js";
import { type A2AInput, type A2AResult } from "./messages.js";
import { Return } from "./return.js";
import { type Terms } from "./terms.js";
export interface RuleOptions {
    /** Who rules: a person, or a reconciliation job. */
    by: string;
    reason: string;
    /** One of the delegation's oversight keys. */
    signer: Signer;
    /** What is written off or kept, such as "300.00 USD". The default is all of the hold. */
    amount?: string | undefined;
}
export interface Decision {
    /** Who decides. The work's `actor` cannot approve it. */
    by: string;
    reason?: string | undefined;
    /** One of the budget's approval keys. */
    signer: Signer;
}
/** A handle on stored work. It holds nothing that a restart would lose. */
export declare class Delegation<Input = A2AInput, Output = A2AResult> {
    #private;
    readonly id: string;
    /** As this handle last saw it. */
    get view(): gate.View;
    /** Reads the view from the store. */
    refresh(): Promise<gate.View>;
    /** Asks for the work to be stopped and undone. The hold stays until that is shown. */
    revoke(reason?: string): Promise<gate.View>;
    /** Raises the hold to a new total. If that needs approval, it stays as it is until then. */
    raiseTo(amount: string, options?: Attribution): Promise<gate.View>;
    /**
     * Pays for completed work: `amount`, else its price, else all of the hold. An `amount` above the
     * hold needs `over`. `reference` is the supplier's own.
     */
    accept(amount?: string, options?: {
        over?: boolean | undefined;
        reference?: string | undefined;
    }): Promise<gate.View>;
    /**
     * Returns work that was paid for. Nothing is credited until evidence shows that it is undone.
     * While a return is open, this gives that one.
     */
    takeBack(reason: string, options?: {
        feeCap?: string | undefined;
        by?: string | undefined;
    }): Promise<Return>;
    /** Approves the amount that `view` shows to await it. If another does, it throws `Changed`. */
    approve(decision: Decision): Promise<gate.View>;
    /** Work that was never sent closes, and a raise leaves the hold as it was. */
    deny(decision: Decision): Promise<gate.View>;
    /**
     * States, with an oversight key, what closed work really cost in all. That ends a dispute. If the
     * journal has had an entry for it since `view`, this throws `Changed`.
     */
    correct(total: string, options: Omit<RuleOptions, "amount">): Promise<gate.View>;
    /** Says that a person has seen an overrun or another flag, so that it needs none. */
    acknowledge(options: Omit<Decision, "signer">): Promise<gate.View>;
    /** Takes a receipt, a ruling, an approval or a correction that came by another road. */
    present(jws: string): Promise<gate.View>;
    /** Signs a ruling and presents it. */
    rule(verdict: gate.Ruling["verdict"], options: RuleOptions): Promise<gate.View>;
    /** Forgets the backoff, so that whatever is owed is due at once. */
    retry(): Promise<gate.View>;
    /** Replaces the supplier's pinned keys, the oversight keys, or both. */
    rekey(pins: {
        keys?: Keys | undefined;
        oversight?: Keys | undefined;
    }): Promise<gate.View>;
    /** What would close the obligation, a sentence for each way. */
    explain(): Promise<string[]>;
    /** When each layer of stopping took effect. What was not observed is null. */
    timeline(): Promise<JsonObject>;
    /** The audit trail. */
    records(): Promise<AuditRecord[]>;
    /**
     * Answers the question of an interrupted task. With `hold`, it first raises the hold to that, and
     * sends nothing unless it can. After `ApprovalRequired`, wait with `approved`, and answer again.
     */
    answer(input: Input, options?: {
        hold?: string | undefined;
    }): Promise<gate.View>;
    /** Delegates more work in the same context, under a hold of its own. */
    followUp(input: Input, terms: Terms): Promise<Delegation<Input, Output>>;
    /**
     * Waits until the task ends or asks a question. `canceled` is an outcome, with whatever partial
     * artifacts there are; it does not mean undone. A timeout throws, with the code `timeout`.
     */
    result(options?: WaitOptions): Promise<Output>;
    /** Waits for the hold to close. A timeout throws `CompensationUnconfirmedError`, and frees nothing. */
    settled(options?: WaitOptions): Promise<gate.View>;
    /**
     * Waits until every surface of the work's `authority` refuses its token, which may be long after
     * the hold has closed. A timeout throws, with the code `timeout`.
     */
    denied(options?: WaitOptions): Promise<gate.View>;
    /**
     * Waits until neither the work nor a raise awaits approval. A denial or a lapse throws
     * `NotAllowed`, and a timeout an error with the code `timeout`.
     */
    approved(options?: WaitOptions): Promise<gate.View>;
}
