// No statement is named and no setting outlives its transaction, so a pooler may stand in between.
import { InvalidInput } from "../core/index.js";
import { within } from "../waiting.js";
import { NoRow } from "./store.js";
/** Longer than the pool keeps an idle connection, so one timeout outlasts all that went silent. */
const QUERY_TIMEOUT_MS = 15_000;
/** A migration rewrites whole tables. */
const SCHEMA_TIMEOUT_MS = 3_600_000;
/** A broken connection fails the query that is using it; unheard, it would also end the process. */
const ignore = () => undefined;
/** `pg` is an optional peer dependency, which bundlers know by the `try`. */
async function loadDriver() {
    let cause;
    try {
        const driver = (await import(/* turbopackOptional: true */ "pg")).default;
        // Next.js on webpack gives an empty module for one that is missing.
        if (driver?.Pool)
            return driver;
    }
    catch (error) {
        cause = error;
    }
    throw new InvalidInput("a PostgreSQL store needs the package pg: install it", { cause });
}
export class PostgresStore {
    dialect = "postgres";
    #pool;
    constructor(pool) {
        this.#pool = pool.on("error", ignore).on("connect", (client) => client.on("error", ignore));
    }
    static async open(url) {
        const { Pool, TypeOverrides, types: parsers } = await loadDriver();
        // Amounts and times are at most 2^53-1.
        const types = new TypeOverrides();
        types.setTypeParser(parsers.builtins.INT8, Number);
        // Of libpq's parameters, `pg` takes these two only as options of its own.
        const parameters = new URLSearchParams(url.split("?")[1]);
        const options = {
            connectionTimeoutMillis: Number(parameters.get("connect_timeout")) * 1000 || QUERY_TIMEOUT_MS,
            enableChannelBinding: /^(prefer|require)$/.test(parameters.get("channel_binding") ?? ""),
        };
        return new PostgresStore(new Pool({ connectionString: url, types, ...options }));
    }
    read(statement) {
        return this.#withConnection(async (query) => (await query(statement)).rows);
    }
    async write(statements) {
        const refused = await this.#withConnection(async (query) => {
            await query({ sql: "BEGIN ISOLATION LEVEL READ COMMITTED" });
            for (const statement of statements) {
                const { rowCount } = await query(statement);
                if (statement.guard && rowCount === 0) {
                    await query({ sql: "ROLLBACK" });
                    return statement;
                }
            }
            await query({ sql: "COMMIT" });
            return undefined;
        });
        if (refused)
            throw new NoRow(refused.name);
        return statements.map(() => []);
    }
    close() {
        return this.#pool.end();
    }
    async #withConnection(body) {
        const client = await this.#pool.connect();
        try {
            const result = await body(({ name, sql, parameters }) => {
                const limitMs = name?.startsWith("schema_") ? SCHEMA_TIMEOUT_MS : QUERY_TIMEOUT_MS;
                return within(limitMs, undefined, () => client.query(sql, parameters));
            });
            client.release();
            return result;
        }
        catch (error) {
            // Dropping the connection rolls back, whatever state it is in.
            client.release(true);
            throw error;
        }
    }
}
