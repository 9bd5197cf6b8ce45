import type { Row, Statement, Store } from "./store.js";
export declare class SqliteStore implements Store {
    #private;
    readonly dialect = "sqlite";
    private constructor();
    static open(path: string): Promise<SqliteStore>;
    query({ sql, params }: Statement): Promise<Row[]>;
    /** Synchronous from BEGIN to COMMIT, so no other caller's statement can fall inside. */
    transact(statements: readonly Statement[]): Promise<Statement | undefined>;
    close(): Promise<void>;
}
