import pg from "pg";
/** A broken connection fails the query that is using it; unheard, it would also end the process. */
const ignore = () => undefined;
export class PostgresStore {
    dialect = "postgres";
    #pool;
    constructor(url) {
        // Amounts and times are at most 2^53-1.
        const types = new pg.TypeOverrides();
        types.setTypeParser(pg.types.builtins.INT8, Number);
        this.#pool = new pg.Pool({ connectionString: url, types, connectionTimeoutMillis: 30_000 });
        this.#pool.on("error", ignore).on("connect", (client) => client.on("error", ignore));
    }
    async query({ sql, params }) {
        return (await this.#pool.query(sql, params)).rows;
    }
    async transact(statements) {
        const client = await this.#pool.connect();
        let ended = false;
        try {
            await client.query("BEGIN ISOLATION LEVEL READ COMMITTED");
            let failed;
            for (const statement of statements) {
                const { rowCount } = await client.query(statement.sql, statement.params);
                if (statement.guard && rowCount === 0) {
                    failed = statement;
                    break;
                }
            }
            await client.query(failed ? "ROLLBACK" : "COMMIT");
            ended = true;
            return failed;
        }
        finally {
            // Dropping the connection rolls back, whatever state it is in.
            client.release(!ended);
        }
    }
    close() {
        return this.#pool.end();
    }
}
