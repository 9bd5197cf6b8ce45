// libsql ships its binaries in the npm package, so it needs no install script, and it runs on
// Node, Deno and Bun alike.

import { closeSync, openSync } from "node:fs";
import type Driver from "libsql";
import { InvalidInput } from "../core/index.js";
import { sleep } from "../waiting.js";
import { NoRow, type OwnStore, type Row, type SqlValue, type Statement } from "./store.js";

/** No bundle can hold a native module, so its name is kept from bundlers. */
const DRIVER: string = "libsql";
const BUSY_TIMEOUT_MS = 30_000;
const IN_MEMORY = /^(file:)?:memory:|^file:.*[?&](mode=memory|vfs=memdb)/;

const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

function decoded(row: Record<string, SqlValue | ArrayBuffer>): Row {
  for (const [name, value] of Object.entries(row)) {
    if (typeof value === "object" && value !== null) row[name] = decoder.decode(value);
  }
  return row as Row;
}

/** A store holds requests and results. SQLite gives its side files the mode of this one. */
function createPrivately(path: string): void {
  const file = path.startsWith("file:") ? path.slice("file:".length).replace(/\?.*/, "") : path;
  try {
    // Not if it exists: closing a file drops every lock that this process has on it.
    closeSync(openSync(file, "wx", 0o600));
  } catch {
    // It exists, or SQLite is about to say why it cannot.
  }
}

async function loadDriver(): Promise<{ default: typeof Driver }> {
  try {
    return (await import(/* webpackIgnore: true */ /* @vite-ignore */ DRIVER)) as {
      default: typeof Driver;
    };
  } catch (cause) {
    const why = "a SQLite store needs the package libsql: install it beside your bundle";
    throw new InvalidInput(why, { cause });
  }
}

export class SqliteStore implements OwnStore {
  readonly dialect = "sqlite";
  readonly #db: Driver.Database;
  readonly #prepared = new Map<string, Driver.Statement>();

  private constructor(db: Driver.Database) {
    this.#db = db;
  }

  static async open(path: string): Promise<SqliteStore> {
    if (IN_MEMORY.test(path)) {
      throw new InvalidInput("a store in memory would lose every hold: give the path of a file");
    }
    const driver = await loadDriver();
    createPrivately(path);
    const until = Date.now() + BUSY_TIMEOUT_MS;
    for (;;) {
      let db: Driver.Database | undefined;
      try {
        db = new driver.default(path);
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

  async read({ sql, parameters }: Statement): Promise<Row[]> {
    const query = this.#prepare(sql, () => this.#withTextAsBytes(sql));
    return (query.all(parameters) as Row[]).map(decoded);
  }

  /** Synchronous from BEGIN to COMMIT, so no other caller's statement can fall inside. */
  async write(statements: readonly Statement[]): Promise<Row[][]> {
    this.#db.exec("BEGIN IMMEDIATE");
    try {
      for (const { name, sql, parameters, guard } of statements) {
        const { changes } = this.#prepare(sql).run(parameters);
        if (guard && changes === 0) throw new NoRow(name);
      }
      this.#db.exec("COMMIT");
      return statements.map(() => []);
    } finally {
      if (this.#db.inTransaction) this.#db.exec("ROLLBACK");
    }
  }

  async close(): Promise<void> {
    this.#prepared.clear();
    this.#db.close();
  }

  #prepare(sql: string, text = () => sql): Driver.Statement {
    let statement = this.#prepared.get(sql);
    if (!statement) this.#prepared.set(sql, (statement = this.#db.prepare(text())));
    return statement;
  }

  /** libsql aborts the process on text that is not UTF-8, which one flipped bit in a blob makes. */
  #withTextAsBytes(query: string): string {
    const columns = this.#db.prepare(query).columns();
    const selected = columns.map(({ name, type }) =>
      type === "TEXT" ? `CAST("${name}" AS BLOB) AS "${name}"` : `"${name}"`,
    );
    return `SELECT ${selected.join(", ")} FROM (${query})`;
  }
}
