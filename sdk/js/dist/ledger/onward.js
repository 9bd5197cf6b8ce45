// A delegation to the next supplier in a chain, as an effect of this supplier's own work.
//
// The child settles manually, because paying for it would make it impossible to undo. Nobody tells a
// supplier that its own work was accepted, so the child is accepted once the parent has stood for a
// while. That is read from the two stores and never remembered, so a crash cannot lose it.
import { CompensationUnconfirmedError, gate as core, HoldbackError, InvalidInput, money, NotAllowed, } from "../core/index.js";
import { sha256Hex } from "../json.js";
import { createEffect, NotApplied } from "./effect.js";
// Every SDK spells these alike, so that any replica can undo or accept what another delegated.
export const ONWARD_KIND = "delegation";
const KEY_PREFIX = "onward:";
/** Longer than the gate waits for a send's outcome. */
const LEASE_MS = 180_000;
const QUICK_UNDO_MS = 5000;
const RESERVED = ["key", "settle", "supersedes"];
/** Made by `Ledger.onward`. */
export class Onward {
    #journal;
    #observer;
    #gate;
    #acceptAfterMs;
    /** @internal */
    constructor(journal, observer, gate, acceptAfterMs) {
        this.#journal = journal;
        this.#observer = observer;
        this.#gate = gate;
        this.#acceptAfterMs = acceptAfterMs;
    }
    /** `supplier.delegate`, as an effect of `work`. */
    async delegate(work, supplier, input, { name, ...terms }) {
        const reserved = RESERVED.find((term) => terms[term] !== undefined);
        if (reserved)
            throw new InvalidInput(`the ledger chooses an onward delegation's ${reserved}`);
        if (!supplier.belongsTo(this.#gate.services)) {
            throw new InvalidInput("the supplier was connected by another gate than ledger.onward's");
        }
        const summary = {
            supplier: supplier.name,
            hold: money.format(money.parse(terms.hold)),
            request: await sha256Hex(supplier.request(input)),
        };
        const apply = async (_, { key }) => {
            try {
                const whole = { ...terms, key: KEY_PREFIX + key, settle: "manual" };
                return (await supplier.delegate(input, whole)).id;
            }
            catch (cause) {
                throw cause instanceof HoldbackError ? new NotApplied(cause.message, { cause }) : cause;
            }
        };
        const definition = { leaseMs: LEASE_MS, idempotent: true, apply };
        const send = createEffect(this.#journal, this.#observer, ONWARD_KIND, definition);
        const id = await send(work, summary, { name }).catch((error) => {
            throw (error instanceof NotApplied && error.cause) || error;
        });
        return (await this.#gate.get(id));
    }
    /** @internal */
    async undo(_, { key, signal }) {
        const child = await this.#gate.find(KEY_PREFIX + key);
        if (!child)
            return;
        await child.revoke("the work that it was part of was taken back").catch((error) => {
            if (!(error instanceof NotAllowed))
                throw error; // Otherwise it has been paid for.
        });
        try {
            await this.#checkUndone(await child.settled({ timeoutMs: QUICK_UNDO_MS, signal }));
        }
        catch (error) {
            if (error instanceof CompensationUnconfirmedError)
                return "not_yet";
            if (error instanceof NotAllowed)
                return "irreversible";
            throw error;
        }
    }
    /** @internal */
    async acceptStanding() {
        const { book, delegator } = this.#gate.services;
        const before = this.#journal.clock() - this.#acceptAfterMs;
        const children = await book.database.read("completed_children", { delegator, before });
        for (const { id, business_key: key } of children) {
            const parent = { effect_key: key.slice(KEY_PREFIX.length), before };
            if (!(await this.#journal.database.first("standing_parent", parent)))
                continue;
            await this.#accept(id).catch((error) => this.#observer.failed(`accepting delegation ${id}`, error));
        }
    }
    async #accept(id) {
        const child = await this.#gate.get(id);
        if (child && !("undo" in child.view.detail))
            await child.accept();
    }
    /** Nothing stands exactly when the component would let the work be ordered again. */
    async #checkUndone({ id, delegator, supplier, currency, detail }) {
        const { endpoint, class: kind, key } = detail;
        // The attempt is never opened, so it needs neither keys nor a route.
        const options = { key, supersedes: id, payload_digest: id, exemption: "shared_coordinator" };
        const parties = { protocol: "a2a", endpoint, delegator, supplier };
        const { state } = await this.#gate.services.book.require(id);
        core.claim(state, { ...parties, class: kind, amount: 0, currency, options });
    }
}
