import { type OwnStore, type Row, type Statement } from "./store.js";
export declare class SqliteStore implements OwnStore {
    #private;
    readonly dialect = "sqlite";
    private constructor();
    static open(path: string): Promise<SqliteStore>;
    read({ sql, parameters }: Statement): Promise<Row[]>;
    /** Synchronous from BEGIN to COMMIT, so no other caller's statement can fall inside. */
    write(statements: readonly Statement[]): Promise<Row[][]>;
    close(): Promise<void>;
}
