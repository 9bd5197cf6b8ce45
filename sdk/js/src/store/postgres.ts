import pg from "pg";
import type { Row, Statement, Store } from "./store.js";

/** A broken connection fails the query that is using it; unheard, it would also end the process. */
const ignore = (): void => undefined;

export class PostgresStore implements Store {
  readonly dialect = "postgres";
  readonly #pool: pg.Pool;

  constructor(url: string) {
    // Amounts and times are at most 2^53-1.
    const types = new pg.TypeOverrides();
    types.setTypeParser(pg.types.builtins.INT8, Number);
    this.#pool = new pg.Pool({ connectionString: url, types, connectionTimeoutMillis: 30_000 });
    this.#pool.on("error", ignore).on("connect", (client) => client.on("error", ignore));
  }

  async query({ sql, params }: Statement): Promise<Row[]> {
    return (await this.#pool.query<Row>(sql, params)).rows;
  }

  async transact(statements: readonly Statement[]): Promise<Statement | undefined> {
    const client = await this.#pool.connect();
    let ended = false;
    try {
      await client.query("BEGIN ISOLATION LEVEL READ COMMITTED");
      let failed: Statement | undefined;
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
    } finally {
      // Dropping the connection rolls back, whatever state it is in.
      client.release(!ended);
    }
  }

  close(): Promise<void> {
    return this.#pool.end();
  }
}
