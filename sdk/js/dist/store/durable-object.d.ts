import { type Row, type SqlValue, type Statement, type Store } from "./store.js";
/** What the store uses of a SQLite-backed Durable Object's `ctx.storage`. */
export interface DurableStorage {
    sql: {
        exec(sql: string, ...params: SqlValue[]): {
            toArray(): unknown[];
            rowsWritten: number;
        };
    };
    transactionSync<T>(body: () => T): T;
    getAlarm(): Promise<number | null>;
    setAlarm(time: number): Promise<void>;
}
/** Keeps the object's alarm at the next wake-up. Its `alarm()` must call `runDue()`. */
export declare class DurableObjectStore implements Store {
    #private;
    readonly dialect = "sqlite";
    /** Cloudflare allows a row 2 MB, of which its key takes a little. */
    readonly largestValue = 1990000;
    constructor(storage: DurableStorage);
    read(statement: Statement): Promise<Row[]>;
    write(statements: readonly Statement[]): Promise<Row[][]>;
    wakeBy(time: number): Promise<void>;
}
