import type { Row, Statement, Store } from "./store.js";
export declare class PostgresStore implements Store {
    #private;
    readonly dialect = "postgres";
    constructor(url: string);
    query({ sql, params }: Statement): Promise<Row[]>;
    transact(statements: readonly Statement[]): Promise<Statement | undefined>;
    close(): Promise<void>;
}
