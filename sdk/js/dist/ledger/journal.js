// The ledger's states in the store: load, call, and save if no one else saved first.
import { CorruptState, ledger } from "../core/index.js";
import { Changes } from "../waiting.js";
export const ownerKey = ({ delegator, id }) => JSON.stringify([delegator, id]);
function existing(state, { id }) {
    if (state === undefined)
        throw new CorruptState(`the ledger has no state for ${id}`);
    return state;
}
export class Journal {
    database;
    clock;
    observer;
    onWake;
    changes = new Changes();
    constructor(database, clock, observer, onWake) {
        this.database = database;
        this.clock = clock;
        this.observer = observer;
        this.onWake = onWake;
    }
    async home() {
        return (await this.#load("read_home", {})).home;
    }
    ownerOf(taskId) {
        return this.database.first("find_ledger_by_task", { task_id: taskId });
    }
    async isFenced(owner) {
        return (await this.database.first("is_fenced", owner))?.fenced === 1;
    }
    async inspect(owner) {
        const { state, home } = await this.#load("load_ledger", owner);
        return ledger.inspect(existing(state, owner), home, this.clock());
    }
    async effect(owner, key) {
        const params = { ...owner, effect_key: key };
        const row = await this.database.first("load_effect", params);
        if (!row)
            throw new CorruptState(`the store has no arguments for effect ${key}`);
        return {
            value: JSON.parse(row.arguments),
            result: JSON.parse(row.result ?? "null") ?? undefined,
        };
    }
    apply(owner, event, saving) {
        return this.upsert(owner, (state, home, now) => event(existing(state, owner), home, now), saving);
    }
    /** For the events that may be the first of their state. */
    async upsert(owner, event, { also, claimed } = {}) {
        for (;;) {
            const { home, state, revision } = await this.#load("load_ledger", owner);
            const now = this.clock();
            const step = event(state, home, now);
            const extra = also?.(step) ?? [];
            if (step.state === state && extra.length === 0 && !claimed)
                return step;
            const { taskId, phase, fenced, finished, attention, openedAt, lastError } = step.view;
            const columns = {
                task_id: taskId,
                phase,
                fenced,
                finished,
                attention,
                opened_at: openedAt,
                last_error: lastError,
            };
            const params = {
                ...owner,
                ...columns,
                revision,
                now,
                state: step.state,
                wake_at: step.wakeAt,
            };
            const writes = [
                { name: state === undefined ? "insert_ledger" : "update_ledger", params, guard: true },
                ...step.records.map(({ seq, line }) => ({
                    name: "insert_ledger_record",
                    params: { ...owner, seq, line },
                })),
                ...extra,
            ];
            if (await this.database.transact(writes, step.wakeAt))
                continue;
            this.changes.announce(ownerKey(owner));
            this.observer.saved(step.records);
            if (step.wakeAt !== undefined)
                this.onWake(step.wakeAt);
            return step;
        }
    }
    async #load(statement, params) {
        const row = await this.database.first(statement, params);
        if (!row) {
            await this.database.transact([{ name: "init_home", params: { ledger: ledger.mintId() } }]);
            return this.#load(statement, params);
        }
        const home = { ledger: row.ledger, purgedThrough: row.purged_through ?? undefined };
        return { home, revision: row.revision ?? undefined, state: row.state ?? undefined };
    }
}
