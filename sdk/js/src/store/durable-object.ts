import { NoRow, type Row, type SqlValue, type Statement, type Store } from "./store.js";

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
  /** Cloudflare allows a row 2 MB, of which its key takes a little. */
  readonly largestValue = 1_990_000;
  readonly #storage: DurableStorage;

  constructor(storage: DurableStorage) {
    this.#storage = storage;
  }

  async read(statement: Statement): Promise<Row[]> {
    return this.#run(statement);
  }

  async write(statements: readonly Statement[]): Promise<Row[][]> {
    return this.#storage.transactionSync(() => statements.map((each) => this.#run(each)));
  }

  async wakeBy(time: number): Promise<void> {
    const alarm = await this.#storage.getAlarm();
    if (alarm === null || time < alarm) await this.#storage.setAlarm(time);
  }

  #run({ name, sql, parameters, guard }: Statement): Row[] {
    const cursor = this.#storage.sql.exec(sql, ...parameters);
    const rows = cursor.toArray() as Row[];
    if (guard && cursor.rowsWritten === 0) throw new NoRow(name);
    return rows;
  }
}
