// libsql ships its binaries in the npm package, so it needs no install script, and it runs on
// Node, Deno and Bun alike.
import { closeSync, openSync } from "node:fs";
import { InvalidInput } from "../core/index.js";
import { sleep } from "../waiting.js";
import { NoRow } from "./store.js";
/** No bundle can hold a native module, so its name is kept from bundlers. */
const DRIVER = "libsql";
const BUSY_TIMEOUT_MS = 30_000;
const IN_MEMORY = /^(file:)?:memory:|^file:.*[?&](mode=memory|vfs=memdb)/;
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
function decoded(row) {
    for (const [name, value] of Object.entries(row)) {
        if (typeof value === "object" && value !== null)
            row[name] = decoder.decode(value);
    }
    return row;
}
/** A store holds requests and results. SQLite gives its side files the mode of this one. */
function createPrivately(path) {
    const file = path.startsWith("file:") ? path.slice("file:".length).replace(/\?.*/, "") : path;
    try {
        // Not if it exists: closing a file drops every lock that this process has on it.
        closeSync(openSync(file, "wx", 0o600));
    }
    catch {
        // It exists, or SQLite is about to say why it cannot.
    }
}
async function loadDriver() {
    try {
        return (await import(/* webpackIgnore: true */ /* @vite-ignore */ DRIVER));
    }
    catch (cause) {
        const why = "a SQLite store needs the package libsql: install it beside your bundle";
        throw new InvalidInput(why, { cause });
    }
}
export class SqliteStore {
    dialect = "sqlite";
    #db;
    #prepared = new Map();
    constructor(db) {
        this.#db = db;
    }
    static async open(path) {
        if (IN_MEMORY.test(path)) {
            throw new InvalidInput("a store in memory would lose every hold: give the path of a file");
        }
        const driver = await loadDriver();
        createPrivately(path);
        const until = Date.now() + BUSY_TIMEOUT_MS;
        for (;;) {
            let db;
            try {
                db = new driver.default(path);
                db.exec(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}`);
                db.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL");
                return new SqliteStore(db);
            }
            catch (cause) {
                db?.close();
                // Processes that switch a new file to WAL together are refused without the busy timeout.
                const { code, message } = cause;
                if (code !== "SQLITE_BUSY" || Date.now() > until) {
                    throw new InvalidInput(`cannot open the store ${path}: ${message}`, { cause });
                }
                await sleep(20);
            }
        }
    }
    async read({ sql, parameters }) {
        const query = this.#prepare(sql, () => this.#withTextAsBytes(sql));
        return query.all(parameters).map(decoded);
    }
    /** Synchronous from BEGIN to COMMIT, so no other caller's statement can fall inside. */
    async write(statements) {
        this.#db.exec("BEGIN IMMEDIATE");
        try {
            for (const { name, sql, parameters, guard } of statements) {
                const { changes } = this.#prepare(sql).run(parameters);
                if (guard && changes === 0)
                    throw new NoRow(name);
            }
            this.#db.exec("COMMIT");
            return statements.map(() => []);
        }
        finally {
            if (this.#db.inTransaction)
                this.#db.exec("ROLLBACK");
        }
    }
    async close() {
        this.#prepared.clear();
        this.#db.close();
    }
    #prepare(sql, text = () => sql) {
        let statement = this.#prepared.get(sql);
        if (!statement)
            this.#prepared.set(sql, (statement = this.#db.prepare(text())));
        return statement;
    }
    /** libsql aborts the process on text that is not UTF-8, which one flipped bit in a blob makes. */
    #withTextAsBytes(query) {
        const columns = this.#db.prepare(query).columns();
        const selected = columns.map(({ name, type }) => type === "TEXT" ? `CAST("${name}" AS BLOB) AS "${name}"` : `"${name}"`);
        return `SELECT ${selected.join(", ")} FROM (${query})`;
    }
}
