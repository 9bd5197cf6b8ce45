// libsql ships its binaries in the npm package, so it needs no install script, and it runs on
// Node, Deno and Bun alike.

import Driver from "libsql";
import { InvalidInput } from "../core/index.js";
import { sleep } from "../waiting.js";
import { NoRow, type OwnStore, type Row, type SqlValue, type Statement } from "./store.js";

const BUSY_TIMEOUT_MS = 30_000;

const RESULT_COLUMNS = /(?<=^SELECT |^RETURNING ).*?(?=\sFROM|;)/ms;
const STORED_TEXT = /\b(?:\w\.)?(state|request|result|line|arguments)\b/g;

/** libsql aborts the process on text that is not UTF-8, which one flipped bit in a blob makes. */
const withTextAsBytes = (sql: string): string =>
  sql.replace(RESULT_COLUMNS, (columns) => columns.replace(STORED_TEXT, "CAST($& AS BLOB) AS $1"));

const decoder = new TextDecoder();

function decoded(row: Record<string, SqlValue | ArrayBuffer>): Row {
  for (const [name, value] of Object.entries(row)) {
    if (typeof value === "object" && value !== null) row[name] = decoder.decode(value);
  }
  return row as Row;
}

export class SqliteStore implements OwnStore {
  readonly dialect = "sqlite";
  readonly #db: Driver.Database;
  readonly #prepared = new Map<string, Driver.Statement>();

  private constructor(db: Driver.Database) {
    this.#db = db;
  }

  static async open(path: string): Promise<SqliteStore> {
    const until = Date.now() + BUSY_TIMEOUT_MS;
    for (;;) {
      let db: Driver.Database | undefined;
      try {
        db = new Driver(path);
        db.exec(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}`);
        db.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL");
        return new SqliteStore(db);
      } catch (cause) {
        db?.close();
        // Processes that switch a new file to WAL together are refused without the busy timeout.
        const { code, message } = cause as Error & { code?: string };
        if (code !== "SQLITE_BUSY" || Date.now() > until) {
          throw new InvalidInput(`cannot open the store ${path}: ${message}`, { cause });
        }
        await sleep(20);
      }
    }
  }

  async read(statement: Statement): Promise<Row[]> {
    return this.#rows(statement);
  }

  /** Synchronous from BEGIN to COMMIT, so no other caller's statement can fall inside. */
  async write(statements: readonly Statement[]): Promise<Row[][]> {
    this.#db.exec("BEGIN IMMEDIATE");
    try {
      const answers = statements.map((statement) => {
        const { name, sql, parameters, guard } = statement;
        if (!guard) return this.#rows(statement);
        if (this.#prepare(sql).run(parameters).changes === 0) throw new NoRow(name);
        return [];
      });
      this.#db.exec("COMMIT");
      return answers;
    } finally {
      if (this.#db.inTransaction) this.#db.exec("ROLLBACK");
    }
  }

  async close(): Promise<void> {
    this.#prepared.clear();
    this.#db.close();
  }

  #rows({ sql, parameters }: Statement): Row[] {
    return (this.#prepare(sql).all(parameters) as Row[]).map(decoded);
  }

  #prepare(sql: string): Driver.Statement {
    let statement = this.#prepared.get(sql);
    if (!statement) this.#prepared.set(sql, (statement = this.#db.prepare(withTextAsBytes(sql))));
    return statement;
  }
}
