import { gate, HoldbackError, NotAllowed, timeline, } from "../core/index.js";
import { canonical } from "../json.js";
import { publicKeys, signJws } from "../keys.js";
import { checkNames } from "../names.js";
import { peerKey, peerOf } from "./keyring.js";
import { hasEnded } from "./protocol.js";
import { minorUnits } from "./terms.js";
const RULE_OPTIONS = { by: true, reason: true, signer: true, amount: true };
/** A handle on stored work. It holds nothing that a restart would lose. */
export class Delegation {
    id;
    #services;
    #view;
    #answered;
    /** @internal */
    constructor(services, view) {
        this.id = view.id;
        this.#services = services;
        this.#view = view;
    }
    /** As this handle last saw it. */
    get view() {
        return this.#view;
    }
    /** Reads the view from the store. */
    async refresh() {
        return (this.#view = await this.#query(gate.inspect));
    }
    /** Asks for the work to be stopped and undone. The hold stays until that is shown. */
    revoke(reason) {
        return this.#record((state, now) => gate.revoke(state, { reason }, now));
    }
    /** Pays for completed work: all of the hold, or `amount` of it. */
    async accept(amount) {
        const units = minorUnits("the amount", amount, this.#view.currency);
        return this.#record((state, now) => gate.accept(state, units, now));
    }
    /** Takes a receipt or a ruling that came by another road. */
    present(jws) {
        return this.#record((state, now) => gate.present(state, jws, now));
    }
    /** Signs a ruling and presents it. */
    async rule(verdict, options) {
        checkNames("a ruling's options", options, RULE_OPTIONS);
        const { by, reason, signer, amount } = options;
        const ruling = {
            verdict,
            by,
            reason,
            amount: minorUnits("the amount", amount, this.#view.currency),
        };
        const input = await this.#query((state, now) => gate.draftRuling(state, ruling, signer.publicJwk, now));
        return this.present(await signJws(signer, input));
    }
    /** Forgets the backoff, so that whatever is owed is due at once. */
    retry() {
        return this.#record(gate.retry);
    }
    /** Replaces the supplier's pinned keys, the oversight keys, or both. */
    async rekey(pins) {
        checkNames("the key sets", pins, { keys: true, oversight: true });
        const { keys, oversight } = pins;
        const options = { supplier_keys: publicKeys(keys), oversight_keys: publicKeys(oversight) };
        return this.#record((state, now) => gate.rekey(state, options, now));
    }
    /** What would close the obligation, a sentence for each way. */
    explain() {
        return this.#query(gate.explain);
    }
    /** When each layer of stopping took effect. What was not observed is null. */
    timeline() {
        return this.#query(timeline.row);
    }
    /** The audit trail. */
    records() {
        return this.#services.book.records(this.id);
    }
    /** Answers the question of an interrupted task. */
    async answer(input) {
        const { book, courier } = this.#services;
        const request = JSON.parse(canonical("the answer", this.#protocol.request(input)));
        await this.refresh();
        const question = this.#protocol.question(await this.#output());
        const { view, actions } = await book.apply(this.id, gate.answer);
        for (const action of actions) {
            const sent = await courier.deliver(view, action, request);
            this.#view = sent.view;
            if (!sent.accepted) {
                const why = sent.view.lastError ?? "it was refused";
                throw new HoldbackError("not_delivered", `the supplier did not take the answer: ${why}`);
            }
        }
        this.#answered = question;
        return this.#view;
    }
    /** Delegates more work in the same context, under a hold of its own. */
    async followUp(input, terms) {
        const view = await this.refresh();
        const key = peerKey(peerOf(view));
        const supplier = this.#services.suppliers.get(key);
        if (!supplier)
            throw new NotAllowed(`connect to ${view.supplier} before following up`);
        const context = view.detail.context ?? this.#protocol.context?.(await this.#output());
        return supplier.delegateAfter(view, input, { context, ...terms });
    }
    /**
     * Waits until the task ends or asks a question. `canceled` is an outcome, with whatever partial
     * artifacts there are; it does not mean undone. A timeout throws, with the code `timeout`.
     */
    async result(options = {}) {
        const probe = async () => {
            const { task, obligation } = await this.refresh();
            if (hasEnded(task) || obligation === "closed")
                return this.#output(options.signal);
            if (task !== "interrupted")
                return undefined;
            const output = await this.#output(options.signal);
            // A supplier may acknowledge an answer before it takes its question down.
            return this.#protocol.question(output) === this.#answered ? undefined : output;
        };
        const output = await this.#services.book.changes.until(this.id, probe, options);
        if (output !== undefined)
            return output;
        throw new HoldbackError("timeout", `the task of delegation ${this.id} is still ${this.#view.task}`);
    }
    /** Waits for the hold to close. A timeout throws `CompensationUnconfirmedError`, and frees nothing. */
    async settled(options = {}) {
        const probe = async () => (await this.refresh()).obligation === "closed" ? this.#view : undefined;
        const closed = await this.#services.book.changes.until(this.id, probe, options);
        return closed ?? (this.#view = await this.#query(gate.release));
    }
    /**
     * Waits until every surface of the work's `authority` refuses its token, which may be long after
     * the hold has closed. A timeout throws, with the code `timeout`.
     */
    async denied(options = {}) {
        const probe = async () => {
            const { authority, obligation } = await this.refresh();
            if (authority === "untracked" || (authority === "granted" && obligation === "closed")) {
                throw new NotAllowed("the work has no authority, or was not taken back: its token stays");
            }
            return authority === "denied" ? this.#view : undefined;
        };
        const view = await this.#services.book.changes.until(this.id, probe, options);
        if (view)
            return view;
        const { authority } = this.#view;
        throw new HoldbackError("timeout", `the authority of delegation ${this.id} is still ${authority}`);
    }
    get #protocol() {
        return this.#services.courier.protocol(this.#view);
    }
    async #output(signal) {
        const { book, courier } = this.#services;
        const view = this.#view;
        const { result } = await book.payload(this.id);
        return courier.ask(view, (line) => this.#protocol.result(line, result ?? undefined), signal);
    }
    async #query(query) {
        const { book } = this.#services;
        return query((await book.require(this.id)).state, book.clock());
    }
    async #record(event) {
        return (this.#view = (await this.#services.book.apply(this.id, event)).view);
    }
}
