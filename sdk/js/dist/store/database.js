// The named statements that every SDK shares, on whichever store was given.
import { openStore } from "#drivers";
import * as sql from "../../generated/sql.js";
import { CorruptState, NotAllowed } from "../core/index.js";
import { NoRow } from "./store.js";
const VERSION = Number(/^-- version: (\d+)/m.exec(sql.schema)?.[1]);
const uncommented = (text) => text.replace(/^\s*--.*$/gm, "").trim();
function templates(dialect) {
    const sections = (sql.statements + sql[dialect]).split(/^-- name: /m).slice(1);
    return new Map(sections.map((section) => {
        const name = section.slice(0, section.indexOf("\n")).trim();
        const names = [];
        const text = uncommented(section.slice(name.length)).replace(/@(\w+)/g, (_, param) => {
            names.push(param);
            return dialect === "sqlite" ? "?" : `$${names.length}`;
        });
        return [name, { sql: text, names }];
    }));
}
class Connection {
    store;
    #templates;
    constructor(store) {
        this.store = store;
        this.#templates = templates(store.dialect);
    }
    bind({ name, params, guard = false }) {
        const template = this.#templates.get(name);
        if (!template)
            throw new Error(`no statement is named ${name}`);
        const values = template.names.map((param) => params[param] ?? null);
        return {
            name,
            sql: template.sql,
            parameters: values.map((v) => (typeof v === "boolean" ? +v : v)),
            guard,
        };
    }
    /** Only PostgreSQL has `lock_` statements: SQLite has one writer at a time. */
    bindAll(writes) {
        const needed = writes.filter((w) => this.#templates.has(w.name) || !w.name.startsWith("lock_"));
        return needed.map((write) => this.bind(write));
    }
    async ensureSchema() {
        const found = await this.store.read(this.bind({ name: "find_schema", params: {} }));
        const params = { name: "schema_version", value: String(VERSION) };
        if (found.length === 0) {
            const tables = uncommented(sql.schema).split(";").filter(Boolean);
            await this.store.write([
                ...this.bindAll([{ name: "lock_schema", params }]),
                ...tables.map((text) => ({
                    name: "create_schema",
                    sql: text,
                    parameters: [],
                    guard: false,
                })),
                this.bind({ name: "init_meta", params }),
            ]);
        }
        const [stored] = await this.store.read(this.bind({ name: "read_meta", params }));
        const version = Number(stored?.value);
        if (version > VERSION) {
            throw new CorruptState(`the store has schema version ${version}, and this package knows only ${VERSION}: upgrade holdback`);
        }
    }
}
/** Opens on first use. It closes a store that it opened, and leaves one that it was given. */
export class Database {
    #source;
    #connection;
    closed = false;
    constructor(source) {
        this.#source = source;
    }
    async read(name, params = {}) {
        const connection = await this.#connect();
        return (await connection.store.read(connection.bind({ name, params })));
    }
    async first(name, params = {}) {
        return (await this.read(name, params))[0];
    }
    /** Runs one write, and gives the rows that it took. */
    async claim(name, params) {
        const connection = await this.#connect();
        return (await connection.store.write([connection.bind({ name, params })]))[0];
    }
    /** Gives the name of the guard that rolled the transaction back, if one did. */
    async transact(writes, wakeAt) {
        const connection = await this.#connect();
        // The alarm comes first: one too many is harmless, and one too few strands a hold.
        if (wakeAt !== undefined)
            await connection.store.wakeBy?.(wakeAt);
        try {
            await connection.store.write(connection.bindAll(writes));
            return undefined;
        }
        catch (error) {
            if (error instanceof NoRow)
                return error.statement;
            throw error;
        }
    }
    async wakeBy(time) {
        await (await this.#connect()).store.wakeBy?.(time);
    }
    async close() {
        if (this.closed)
            return;
        this.closed = true;
        const connection = await this.#connection?.catch(() => undefined);
        if (connection)
            await this.#release(connection.store);
    }
    #connect() {
        if (this.closed)
            throw new NotAllowed("the store has been closed");
        return (this.#connection ??= this.#open().catch((error) => {
            this.#connection = undefined;
            throw error;
        }));
    }
    async #open() {
        const store = typeof this.#source === "string" ? await openStore(this.#source) : this.#source;
        try {
            const connection = new Connection(store);
            await connection.ensureSchema();
            return connection;
        }
        catch (error) {
            await this.#release(store);
            throw error;
        }
    }
    async #release(store) {
        if (store !== this.#source)
            await store.close();
    }
}
