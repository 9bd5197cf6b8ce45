import { type OwnStore, type Row, type Statement } from "./store.js";
export declare class PostgresStore implements OwnStore {
    #private;
    readonly dialect = "postgres";
    constructor(url: string);
    read({ sql, parameters }: Statement): Promise<Row[]>;
    write(statements: readonly Statement[]): Promise<Row[][]>;
    close(): Promise<void>;
}
