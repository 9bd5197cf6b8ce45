import { NoRow } from "./store.js";
/** Keeps the object's alarm at the next wake-up. Its `alarm()` must call `runDue()`. */
export class DurableObjectStore {
    dialect = "sqlite";
    /** Cloudflare allows a row 2 MB, of which its key takes a little. */
    largestValue = 1_990_000;
    #storage;
    constructor(storage) {
        this.#storage = storage;
    }
    async read(statement) {
        return this.#run(statement);
    }
    async write(statements) {
        return this.#storage.transactionSync(() => statements.map((each) => this.#run(each)));
    }
    async wakeBy(time) {
        const alarm = await this.#storage.getAlarm();
        if (alarm === null || time < alarm)
            await this.#storage.setAlarm(time);
    }
    #run({ name, sql, parameters, guard }) {
        const cursor = this.#storage.sql.exec(sql, ...parameters);
        const rows = cursor.toArray();
        if (guard && cursor.rowsWritten === 0)
            throw new NoRow(name);
        return rows;
    }
}
