import { type OwnStore, type Row, type Statement } from "./store.js";
export declare class PostgresStore implements OwnStore {
    #private;
    readonly dialect = "postgres";
    private constructor();
    static open(url: string): Promise<PostgresStore>;
    read(statement: Statement): Promise<Row[]>;
    write(statements: readonly Statement[]): Promise<Row[][]>;
    close(): Promise<void>;
}
