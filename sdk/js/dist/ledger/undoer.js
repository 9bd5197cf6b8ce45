// Performs the ledger's actions: undo, read back, and sign.
import { InvalidInput, ledger } from "../core/index.js";
import { signJws } from "../keys.js";
import { kindOf } from "../observer.js";
import { abortAfter, unlessAborted } from "../waiting.js";
import { CLAIM_MS } from "../worker.js";
import { ownerKey } from "./journal.js";
/** A handler that hangs counts as failed after this long, and is tried again. */
const HANDLER_TIMEOUT_MS = 60_000;
export class Undoer {
    journal;
    observer;
    issuer;
    signer;
    #effects = new Map();
    #inFlight = new Set();
    constructor(journal, observer, issuer, signer) {
        this.journal = journal;
        this.observer = observer;
        this.issuer = issuer;
        this.signer = signer;
    }
    define(kind, reversal) {
        if (this.#effects.has(kind))
            throw new InvalidInput(`effect ${kind} is already defined`);
        this.#effects.set(kind, reversal);
    }
    async claim(now, limit) {
        const params = { now, limit, until: now + CLAIM_MS };
        const owners = await this.journal.database.claim("claim_due_ledgers", params);
        return owners.map((owner) => ({
            name: `the ledger of ${owner.id}`,
            run: (signal) => this.drive(owner, signal, true),
        }));
    }
    async nextWake(now) {
        return (await this.journal.database.first("next_ledger_wake", { now }))
            ?.wake_at;
    }
    /** Performs what is due for one state, until nothing more is. */
    async drive(owner, signal, claimed = false) {
        const advance = (state, home, now) => ledger.advance(state, home, this.issuer, this.signer.publicJwk, now);
        for (let due = true; due && !signal.aborted; claimed = false) {
            const { actions } = await this.journal.apply(owner, advance, { claimed });
            const steps = await Promise.all(actions.map((action) => this.#once(owner, action, signal)));
            due = steps.some((step) => (step?.wakeAt ?? Infinity) <= this.journal.clock());
        }
    }
    async #once(owner, action, signal) {
        const twin = `${ownerKey(owner)} ${action.detail.key ?? action.kind}`;
        if (this.#inFlight.has(twin))
            return undefined;
        this.#inFlight.add(twin);
        const limit = new AbortController();
        const callOff = abortAfter(limit, HANDLER_TIMEOUT_MS);
        const reply = (outcome) => this.journal.apply(owner, (state, home, now) => ledger.reply(state, home, { ...outcome, ticket: action.ticket }, now));
        try {
            const attributes = { id: owner.id, supplier: this.issuer, action: action.kind };
            const handled = this.observer.span("action", attributes, () => unlessAborted(this.#perform(owner, action, limit.signal), limit.signal));
            return await reply(await unlessAborted(handled, signal));
        }
        catch (error) {
            limit.abort();
            signal.throwIfAborted();
            this.observer.failed(`${action.kind} for ${owner.id}`, error);
            return await reply({ result: "failed", options: { error: kindOf(error) } });
        }
        finally {
            callOff();
            this.#inFlight.delete(twin);
        }
    }
    async #perform(owner, { kind, detail }, signal) {
        // Running work watches the fence itself, on every replica.
        if (kind === "stop")
            return { result: "done" };
        if (kind === "sign") {
            return {
                result: "done",
                options: { jws: await signJws(this.signer, detail.input) },
            };
        }
        const definition = this.#effects.get(detail.kind);
        if (!definition)
            throw new InvalidInput(`this process defines no effect ${detail.kind}`);
        const key = detail.key;
        const { value, result } = await this.journal.effect(owner, key);
        const context = { key, signal, result };
        if (kind === "undo") {
            const outcome = await definition.undo(value, context);
            if (outcome === "not_yet" || outcome === "irreversible")
                return { result: outcome };
            return { result: "done", options: { fee: outcome?.fee } };
        }
        if (kind !== "verify" || !definition.verify) {
            throw new InvalidInput(`effect ${detail.kind} has no ${kind}`);
        }
        return { result: (await definition.verify(value, context)) ? "done" : "not_yet" };
    }
}
