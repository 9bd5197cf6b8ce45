import { HoldbackError, InvalidInput, } from "../core/index.js";
import { moneyText } from "../json.js";
import { publicKeys } from "../keys.js";
import { checkNames } from "../names.js";
import { limited, unlessAborted } from "../waiting.js";
import { messageText, resultOf } from "./messages.js";
import { termsOf } from "./terms.js";
import { viewOf } from "./view.js";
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
    /** Pays for completed work: all of the hold, or `amount` of it. */
    async accept(amount) {
        return this.#change("accept", { amount: moneyText(amount) });
    }
    /** Takes a receipt or a ruling that came by another road. */
    present(jws) {
        return this.#change("present", { jws });
    }
    /** Signs a ruling and presents it. */
    async rule(verdict, options) {
        checkNames("a ruling's options", options, RULE_OPTIONS);
        const { by, reason, signer, amount } = options;
        const key = JSON.stringify(signer.publicJwk);
        return this.#change("rule", { verdict, by, reason, amount: moneyText(amount), key }, { signer });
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
    /** Answers the question of an interrupted task. */
    async answer(input) {
        const message = messageText(this.#view.protocol, input);
        const reply = await this.#run("answer", { message });
        this.#answered = reply.answered;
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
            if (this.#revokeOnStop && signal?.aborted && name !== "denied") {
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
