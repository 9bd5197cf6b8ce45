import pg from "pg";
import { NoRow } from "./store.js";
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
    async read({ sql, parameters }) {
        return (await this.#pool.query(sql, parameters)).rows;
    }
    async write(statements) {
        const client = await this.#pool.connect();
        let ended = false;
        try {
            await client.query("BEGIN ISOLATION LEVEL READ COMMITTED");
            const answers = [];
            for (const { name, sql, parameters, guard } of statements) {
                const { rows, rowCount } = await client.query(sql, parameters);
                if (guard && rowCount === 0) {
                    await client.query("ROLLBACK");
                    ended = true;
                    throw new NoRow(name);
                }
                answers.push(rows);
            }
            await client.query("COMMIT");
            ended = true;
            return answers;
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
