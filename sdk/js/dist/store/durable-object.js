/** Keeps the object's alarm at the next wake-up. Its `alarm()` must call `runDue()`. */
export class DurableObjectStore {
    dialect = "sqlite";
    #storage;
    constructor(storage) {
        this.#storage = storage;
    }
    async query({ sql, params }) {
        return this.#storage.sql.exec(sql, ...params).toArray();
    }
    async transact(statements) {
        let failed;
        try {
            this.#storage.transactionSync(() => {
                failed = statements.find(({ sql, params, guard }) => {
                    const cursor = this.#storage.sql.exec(sql, ...params);
                    cursor.toArray();
                    return guard && cursor.rowsWritten === 0;
                });
                // Throwing is the only way to roll back.
                if (failed)
                    throw new Error("a guard changed no row");
            });
        }
        catch (error) {
            if (!failed)
                throw error;
        }
        return failed;
    }
    async wakeBy(time) {
        const alarm = await this.#storage.getAlarm();
        if (alarm === null || time < alarm)
            await this.#storage.setAlarm(time);
    }
}
