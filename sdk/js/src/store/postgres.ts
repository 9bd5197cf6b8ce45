// No statement is named and no setting outlives its transaction, so a pooler may stand in between.

import type pg from "pg";
import { InvalidInput } from "../core/index.js";
import { within } from "../waiting.js";
import { NoRow, type OwnStore, type Row, type Statement } from "./store.js";

/** Longer than the pool keeps an idle connection, so one timeout outlasts all that went silent. */
const QUERY_TIMEOUT_MS = 15_000;
/** A migration rewrites whole tables. */
const SCHEMA_TIMEOUT_MS = 3_600_000;

/** A broken connection fails the query that is using it; unheard, it would also end the process. */
const ignore = (): void => undefined;

/** `pg` is an optional peer dependency, which bundlers know by the `try`. */
async function loadDriver(): Promise<typeof pg> {
  try {
    return (await import(/* turbopackOptional: true */ "pg")).default;
  } catch (cause) {
    throw new InvalidInput("a PostgreSQL store needs the package pg: install it", { cause });
  }
}

export class PostgresStore implements OwnStore {
  readonly dialect = "postgres";
  readonly #pool: pg.Pool;

  private constructor(pool: pg.Pool) {
    this.#pool = pool.on("error", ignore).on("connect", (client) => client.on("error", ignore));
  }

  static async open(url: string): Promise<PostgresStore> {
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

  read(statement: Statement): Promise<Row[]> {
    return this.#withConnection(async (query) => (await query(statement)).rows);
  }

  async write(statements: readonly Statement[]): Promise<Row[][]> {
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
    if (refused) throw new NoRow(refused.name);
    return statements.map(() => []);
  }

  close(): Promise<void> {
    return this.#pool.end();
  }

  async #withConnection<T>(body: (query: Query) => Promise<T>): Promise<T> {
    const client = await this.#pool.connect();
    try {
      const result = await body(({ name, sql, parameters }) => {
        const limitMs = name?.startsWith("schema_") ? SCHEMA_TIMEOUT_MS : QUERY_TIMEOUT_MS;
        return within(limitMs, undefined, () => client.query<Row>(sql, parameters));
      });
      client.release();
      return result;
    } catch (error) {
      // Dropping the connection rolls back, whatever state it is in.
      client.release(true);
      throw error;
    }
  }
}

type Query = (
  statement: Pick<Statement, "sql"> & Partial<Statement>,
) => Promise<pg.QueryResult<Row>>;
