import { gate } from "../core/index.js";
import { CLAIM_MS } from "../worker.js";
/** The most delegations in flight for one supplier, so that a dead one cannot starve the rest. */
const SUPPLIER_SHARE = 16;
/** A delegator's due work, shared fairly among its suppliers. */
export class DueDelegations {
    delegator;
    book;
    courier;
    #load = new Map();
    constructor(delegator, book, courier) {
        this.delegator = delegator;
        this.book = book;
        this.courier = courier;
    }
    async claim(now, limit) {
        const busy = [];
        for (const [supplier, load] of this.#load) {
            if (load >= SUPPLIER_SHARE)
                busy.push(supplier);
            else
                limit = Math.min(limit, SUPPLIER_SHARE - load);
        }
        const rows = await this.book.database.claim("claim_due_delegations", {
            delegator: this.delegator,
            protocols: JSON.stringify([...this.courier.protocols.keys()]),
            busy: JSON.stringify(busy),
            limit: Math.min(limit, SUPPLIER_SHARE),
            now,
            until: now + CLAIM_MS,
        });
        return rows.map((row) => ({
            name: `delegation ${row.id}`,
            run: async (signal) => {
                this.#count(row.supplier, 1);
                try {
                    await this.courier.perform(await this.book.apply(row.id, gate.advance, row), signal);
                }
                finally {
                    this.#count(row.supplier, -1);
                }
            },
        }));
    }
    async nextWake(now) {
        const params = { delegator: this.delegator, now };
        return (await this.book.database.first("next_delegation_wake", params))
            ?.wake_at;
    }
    #count(supplier, change) {
        const load = (this.#load.get(supplier) ?? 0) + change;
        if (load > 0)
            this.#load.set(supplier, load);
        else
            this.#load.delete(supplier);
    }
}
