// The gate's states in the store: load, call, and save if no one else saved first.
import { CorruptState, gate, HoldbackError, InvalidInput, NotAllowed, } from "../core/index.js";
import { Changes } from "../waiting.js";
import { whyNoRoom } from "./budget.js";
function columns({ state, view, wakeAt }) {
    const { detail, taskId, writtenOff, openedAt, lastError, ...same } = view;
    return {
        ...same,
        state,
        business_key: detail.key,
        budget: detail.budget,
        task_id: taskId,
        written_off: writtenOff,
        opened_at: openedAt,
        last_error: lastError,
        wake_at: wakeAt,
    };
}
/** The budget goes last, so that its contended row is locked briefly. */
function consequences({ view, records, result, budgetDelta }, opening) {
    const { id, currency, detail } = view;
    const { held, spent, writtenOff } = budgetDelta;
    const writes = records.map(({ seq, line }) => ({
        name: "insert_record",
        params: { id, seq, line },
    }));
    if (result !== undefined)
        writes.push({ name: "save_result", params: { id, result } });
    if (detail.budget !== undefined && (opening || held || spent || writtenOff)) {
        const params = { name: detail.budget, currency, held, spent, written_off: writtenOff };
        writes.push({ name: "apply_budget_delta", params, guard: true });
    }
    return writes;
}
export class Book {
    database;
    clock;
    observer;
    onSaved;
    changes = new Changes();
    constructor(database, clock, observer, onSaved) {
        this.database = database;
        this.clock = clock;
        this.observer = observer;
        this.onSaved = onSaved;
    }
    load(id) {
        return this.database.first("load_delegation", { id });
    }
    loadByKey(delegator, key) {
        return this.database.first("load_delegation_by_key", { delegator, business_key: key });
    }
    async require(id) {
        const stored = await this.load(id);
        if (!stored)
            throw new InvalidInput(`the store has no delegation ${id}`);
        return stored;
    }
    async payload(id) {
        const payload = await this.database.first("load_payload", { id });
        if (!payload)
            throw new InvalidInput(`the store has no request for delegation ${id}`);
        return payload;
    }
    async records(id) {
        const rows = await this.database.read("load_records", { id });
        return rows.map(({ line }) => {
            const { seq, event } = JSON.parse(line);
            return { seq, event, line };
        });
    }
    /** Opens and submits in one transaction. If the key names this same call, gives its view alone. */
    async open(terms, request) {
        const key = terms.options?.key;
        for (;;) {
            const now = this.clock();
            const holder = key === undefined ? undefined : await this.loadByKey(terms.delegator, key);
            if (!gate.claim(holder?.state, terms) && holder) {
                return { view: gate.inspect(holder.state, now), actions: [] };
            }
            const opened = gate.open(terms, now);
            const submitted = gate.submit(opened.state, now);
            const records = [...opened.records, ...submitted.records];
            const step = { ...submitted, records, budgetDelta: opened.budgetDelta };
            const { id, delegator, supplier } = step.view;
            const claim = { delegator, business_key: key, id, holder: holder?.id };
            const refusal = await this.#save(step, [
                { name: "lock_supplier_shared", params: { supplier } },
                ...(key === undefined ? [] : [{ name: "claim_key", params: claim, guard: true }]),
                { name: "insert_delegation", params: columns(step), guard: true },
                { name: "insert_request", params: { id, request } },
                ...consequences(step, true),
            ]);
            if (refusal === undefined)
                return step;
            if (refusal !== "claim_key")
                throw await this.#explain(refusal, step.view);
        }
    }
    async apply(id, event, loaded) {
        for (let stored = loaded ?? (await this.require(id));; stored = await this.require(id)) {
            const step = event(stored.state, this.clock());
            if (step.view.id !== id) {
                throw new CorruptState(`the row of delegation ${id} holds the state of another`);
            }
            const params = { ...columns(step), revision: stored.revision };
            const refusal = await this.#save(step, [
                { name: "update_delegation", params, guard: true },
                ...consequences(step, false),
            ]);
            if (refusal === undefined)
                return step;
            if (refusal !== "update_delegation")
                throw await this.#explain(refusal, step.view);
        }
    }
    async #save(step, writes) {
        const refusal = await this.database.transact(writes, step.wakeAt);
        if (refusal === undefined) {
            this.changes.announce(step.view.id);
            this.observer.saved(step.records);
            this.onSaved(step);
        }
        return refusal;
    }
    async #explain(refusal, { id, supplier, currency, amount, detail }) {
        if (refusal === "insert_delegation") {
            return (await this.database.first("is_supplier_revoked", { supplier }))
                ? new NotAllowed(`the identity of ${supplier} is revoked. Nothing was sent.`)
                : new InvalidInput(`the id ${id} is taken, and an id is never reused`);
        }
        return whyNoRoom(this.database, detail.budget ?? "", { minorUnits: amount, currency });
    }
    async revokeIdentity(supplier, reason) {
        await this.database.transact([
            { name: "lock_supplier", params: { supplier } },
            { name: "revoke_supplier", params: { supplier, now: this.clock() } },
        ]);
        const revoked = [];
        for (const { id } of await this.database.read("open_delegations_of_supplier", {
            supplier,
        })) {
            try {
                await this.apply(id, (state, now) => gate.revokeIdentity(state, { reason }, now));
                revoked.push(id);
            }
            catch (error) {
                // One state that is damaged, or has just been paid for, must not shield the rest.
                if (!(error instanceof HoldbackError) || error instanceof InvalidInput)
                    throw error;
                this.observer.failed(`revoking delegation ${id}`, error);
            }
        }
        return revoked;
    }
    async exposure(delegator) {
        const now = this.clock();
        const held = new Map();
        let oldest = now;
        for (const row of await this.database.read("exposure", { delegator })) {
            held.set(row.currency, (held.get(row.currency) ?? 0) + row.held);
            if (row.obligation === "compensation_unconfirmed" || row.obligation === "escalated") {
                oldest = Math.min(oldest, row.oldest_opened_at);
            }
        }
        return { held, oldestUnconfirmedSeconds: (now - oldest) / 1000 };
    }
}
