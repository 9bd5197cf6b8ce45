import type { Row, SqlValue, Statement, Store } from "./store.js";

/** What the store uses of a SQLite-backed Durable Object's `ctx.storage`. */
export interface DurableStorage {
  sql: { exec(sql: string, ...params: SqlValue[]): { toArray(): unknown[]; rowsWritten: number } };
  transactionSync<T>(body: () => T): T;
  getAlarm(): Promise<number | null>;
  setAlarm(time: number): Promise<void>;
}

/** Keeps the object's alarm at the next wake-up. Its `alarm()` must call `runDue()`. */
export class DurableObjectStore implements Store {
  readonly dialect = "sqlite";
  readonly #storage: DurableStorage;

  constructor(storage: DurableStorage) {
    this.#storage = storage;
  }

  async query({ sql, params }: Statement): Promise<Row[]> {
    return this.#storage.sql.exec(sql, ...params).toArray() as Row[];
  }

  async transact(statements: readonly Statement[]): Promise<Statement | undefined> {
    let failed: Statement | undefined;
    try {
      this.#storage.transactionSync(() => {
        failed = statements.find(({ sql, params, guard }) => {
          const cursor = this.#storage.sql.exec(sql, ...params);
          cursor.toArray();
          return guard && cursor.rowsWritten === 0;
        });
        // Throwing is the only way to roll back.
        if (failed) throw new Error("a guard changed no row");
      });
    } catch (error) {
      if (!failed) throw error;
    }
    return failed;
  }

  async wakeBy(time: number): Promise<void> {
    const alarm = await this.#storage.getAlarm();
    if (alarm === null || time < alarm) await this.#storage.setAlarm(time);
  }
}
