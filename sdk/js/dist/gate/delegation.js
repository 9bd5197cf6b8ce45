import { ApprovalRequired, HoldbackError, InvalidInput, money, } from "../core/index.js";
import { moneyText } from "../json.js";
import { publicKeys } from "../keys.js";
import { checkNames } from "../names.js";
import { limited, unlessAborted } from "../waiting.js";
import { ATTRIBUTION } from "./books.js";
import { messageText, resultOf } from "./messages.js";
import { Return } from "./return.js";
import { termsOf } from "./terms.js";
import { viewOf } from "./view.js";
const DECISION = { by: true, reason: true, signer: true };
const RULE_OPTIONS = { by: true, reason: true, signer: true, amount: true };
/** The engine's error, under the name that this package gives it. */
function renamed(command, error) {
    if (!(error instanceof HoldbackError))
        return error;
    const { code, message } = error;
    if (code === "not_found")
        return new InvalidInput(message);
    if (code === "timed_out")
        return new HoldbackError("timeout", message);
    if (code === "unreachable" && command === "answer") {
        return new HoldbackError("not_delivered", message);
    }
    return error;
}
async function readHeld(host, id) {
    try {
        return await host.run({ buyer: { get: { id } } });
    }
    catch (cause) {
        // A `HoldbackError` would say that nothing was held.
        throw new Error(`delegation ${id} is held, and cannot be read`, { cause });
    }
}
/** Revokes for a caller that has stopped, and so will hear only its signal's reason. */
function abandon(host, id) {
    return host
        .run({ buyer: { abandon: { id } } })
        .catch((error) => host.observer.failed(`revoking ${id}`, error));
}
/** A handle on stored work. It holds nothing that a restart would lose. */
export class Delegation {
    id;
    #host;
    /** Those that sent it, for a result that is fetched after the host has forgotten them. */
    #credentials;
    #revokeOnStop;
    #view;
    #answered = null;
    /** @internal */
    constructor(host, view, opened = {}) {
        this.#credentials = opened.credentials;
        this.#revokeOnStop = Boolean(opened.revokeOnStop);
        this.id = view.id;
        this.#host = host;
        this.#view = viewOf(view);
    }
    /** @internal `command` is the engine's `delegate` or `perform`. */
    static open(host, supplier, command, opening) {
        const { credentials, signal, revokeOnStop } = opening;
        return host.observer.span("delegate", { supplier }, async (span) => {
            let onHeld;
            const held = new Promise((resolve) => (onHeld = resolve));
            const sent = host.run({ buyer: command }, { credentials, signal, onHeld });
            // Once the hold is saved the caller must get its handle, whatever becomes of the send.
            const id = await Promise.race([held, sent.then(({ view }) => view.id)]);
            span?.setAttribute("holdback.id", id);
            const reply = await unlessAborted(sent, signal).catch((error) => {
                if (!signal?.aborted)
                    host.observer.failed(`sending ${id}`, error);
            });
            if (revokeOnStop && signal?.aborted) {
                await abandon(host, id);
                throw signal.reason;
            }
            const { view } = reply ?? (await readHeld(host, id));
            return new Delegation(host, view, opening);
        });
    }
    /** As this handle last saw it. */
    get view() {
        return this.#view;
    }
    /** Reads the view from the store. */
    refresh() {
        return this.#change("get");
    }
    /** Asks for the work to be stopped and undone. The hold stays until that is shown. */
    revoke(reason) {
        return this.#change("revoke", { reason });
    }
    /** Raises the hold to a new total. If that needs approval, it stays as it is until then. */
    async raiseTo(amount, options = {}) {
        checkNames("a raise's options", options, ATTRIBUTION);
        return this.#change("raise", { hold: moneyText(amount), ...options });
    }
    /**
     * Pays for completed work: `amount`, else its price, else all of the hold. An `amount` above the
     * hold needs `over`. `reference` is the supplier's own.
     */
    async accept(amount, options = {}) {
        checkNames("an acceptance's options", options, { over: true, reference: true });
        return this.#change("accept", { amount: moneyText(amount), ...options });
    }
    /**
     * Returns work that was paid for. Nothing is credited until evidence shows that it is undone.
     * While a return is open, this gives that one.
     */
    async takeBack(reason, options = {}) {
        checkNames("a return's options", options, { feeCap: true, by: true });
        await this.#run("take_back", { reason, fee_cap: moneyText(options.feeCap), by: options.by });
        return new Return(this, (wait) => this.#wait("returned", wait));
    }
    /** Approves the amount that `view` shows to await it. If another does, it throws `Changed`. */
    approve(decision) {
        return this.#decide("approve", decision);
    }
    /** Work that was never sent closes, and a raise leaves the hold as it was. */
    deny(decision) {
        return this.#decide("deny", decision);
    }
    /**
     * States, with an oversight key, what closed work really cost in all. That ends a dispute. If the
     * journal has had an entry for it since `view`, this throws `Changed`.
     */
    async correct(total, options) {
        checkNames("a correction's options", options, DECISION);
        const last_entry = this.#view.detail.last_entry ?? 0;
        return this.#sign("correct", options, { total: moneyText(total), last_entry });
    }
    /** Says that a person has seen an overrun or another flag, so that it needs none. */
    async acknowledge(options) {
        checkNames("an acknowledgement's options", options, ATTRIBUTION);
        return this.#change("acknowledge", options);
    }
    /** Takes a receipt, a ruling, an approval or a correction that came by another road. */
    present(jws) {
        return this.#change("present", { jws });
    }
    /** Signs a ruling and presents it. */
    async rule(verdict, options) {
        checkNames("a ruling's options", options, RULE_OPTIONS);
        return this.#sign("rule", options, { verdict, amount: moneyText(options.amount) });
    }
    /** Forgets the backoff, so that whatever is owed is due at once. */
    retry() {
        return this.#change("retry");
    }
    /** Replaces the supplier's pinned keys, the oversight keys, or both. */
    async rekey(pins) {
        checkNames("the key sets", pins, { keys: true, oversight: true });
        const { keys, oversight } = pins;
        const sets = { supplier_keys: publicKeys(keys), oversight_keys: publicKeys(oversight) };
        return this.#change("rekey", sets);
    }
    /** What would close the obligation, a sentence for each way. */
    async explain() {
        return (await this.#run("explain")).ways;
    }
    /** When each layer of stopping took effect. What was not observed is null. */
    async timeline() {
        return JSON.parse((await this.#run("timeline")).json);
    }
    /** The audit trail. */
    async records() {
        return (await this.#run("records")).records;
    }
    /**
     * Answers the question of an interrupted task. With `hold`, it first raises the hold to that, and
     * sends nothing unless it can. After `ApprovalRequired`, wait with `approved`, and answer again.
     */
    async answer(input, options = {}) {
        checkNames("an answer's options", options, { hold: true });
        const fields = {
            message: messageText(this.#view.protocol, input),
            hold: moneyText(options.hold),
        };
        try {
            this.#answered = (await this.#run("answer", fields)).answered;
        }
        catch (error) {
            // The raise has been asked for, and whoever catches this looks at `view`.
            if (error instanceof ApprovalRequired)
                await this.refresh();
            throw error;
        }
        return this.#view;
    }
    /** Delegates more work in the same context, under a hold of its own. */
    async followUp(input, terms) {
        const { protocol, supplier } = this.#view;
        const delegate = {
            follows: this.id,
            message: messageText(protocol, input),
            terms: termsOf(terms),
        };
        return Delegation.open(this.#host, supplier, { delegate }, terms);
    }
    /**
     * Waits until the task ends or asks a question. `canceled` is an outcome, with whatever partial
     * artifacts there are; it does not mean undone. A timeout throws, with the code `timeout`.
     */
    async result(options = {}) {
        const answered = this.#answered;
        const reply = await this.#wait("result", options, {
            answered,
        });
        return resultOf(viewOf(reply.view), reply.result);
    }
    /** Waits for the hold to close. A timeout throws `CompensationUnconfirmedError`, and frees nothing. */
    async settled(options = {}) {
        await this.#wait("settled", options);
        return this.#view;
    }
    /**
     * Waits until every surface of the work's `authority` refuses its token, which may be long after
     * the hold has closed. A timeout throws, with the code `timeout`.
     */
    async denied(options = {}) {
        await this.#wait("denied", options);
        return this.#view;
    }
    /**
     * Waits until neither the work nor a raise awaits approval. A denial or a lapse throws
     * `NotAllowed`, and a timeout an error with the code `timeout`.
     */
    async approved(options = {}) {
        await this.#wait("approved", options);
        return this.#view;
    }
    async #decide(name, decision) {
        checkNames("a decision's members", decision, DECISION);
        const { amount, currency, detail } = this.#view;
        const seen = money.format({ minorUnits: detail.approval?.amount ?? amount, currency });
        return this.#sign(name, decision, { amount: seen });
    }
    #sign(name, { by, reason, signer }, fields) {
        const key = JSON.stringify(signer.publicJwk);
        return this.#change(name, { ...fields, by, reason, key }, { signer });
    }
    /** `timeoutMs` is real time, whatever the gate's clock says. At its end the engine looks once more. */
    async #wait(name, options, fields = {}) {
        checkNames("a wait's options", options, { timeoutMs: true, signal: true });
        const { timeoutMs = Infinity, signal } = options;
        const wait = (until, timeout) => unlessAborted(this.#run(name, { ...fields, timeout }, { signal: until }), signal);
        try {
            return await limited(timeoutMs, signal, (limit) => wait(limit).catch(async (error) => {
                if (error !== limit.reason || signal?.aborted)
                    throw error;
                await this.refresh();
                return wait(signal, 0);
            }));
        }
        catch (error) {
            if (this.#revokeOnStop && signal?.aborted && (name === "result" || name === "settled")) {
                const revoked = await abandon(this.#host, this.id);
                if (revoked)
                    this.#view = viewOf(revoked.view);
            }
            throw error;
        }
    }
    async #change(name, fields, given) {
        await this.#run(name, fields, given);
        return this.#view;
    }
    async #run(name, fields, given) {
        try {
            const command = { buyer: { [name]: { id: this.id, ...fields } } };
            const reply = await this.#host.run(command, {
                credentials: this.#credentials,
                ...given,
            });
            if (reply.view)
                this.#view = viewOf(reply.view);
            return reply;
        }
        catch (error) {
            throw renamed(name, error);
        }
    }
}
