import { type AuditRecord, type gate, type JsonObject, type Keys } from "../core/index.js";
import { type Signer } from "../keys.js";
import { type WaitOptions } from "../waiting.js";
import { type A2AInput, type A2AResult } from "./messages.js";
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
    /** Pays for completed work: all of the hold, or `amount` of it. */
    accept(amount?: string): Promise<gate.View>;
    /** Takes a receipt or a ruling that came by another road. */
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
    /** Answers the question of an interrupted task. */
    answer(input: Input): Promise<gate.View>;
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
}
