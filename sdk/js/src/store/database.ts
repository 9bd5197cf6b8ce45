// The named statements that every SDK shares, on whichever store was given.

import { openStore } from "#drivers";
import * as sql from "../../generated/sql.js";
import { CorruptState, NotAllowed } from "../core/index.js";
import { NoRow, type OwnStore, type SqlValue, type Statement, type Store } from "./store.js";

type Params = Record<string, SqlValue | boolean | undefined>;

export interface Write {
  name: string;
  params: Params;
  guard?: boolean;
}

interface Template {
  sql: string;
  names: string[];
}

const VERSION = Number(/^-- version: (\d+)/m.exec(sql.schema)?.[1]);

const uncommented = (text: string): string => text.replace(/^\s*--.*$/gm, "").trim();

function templates(dialect: Store["dialect"]): Map<string, Template> {
  const sections = (sql.statements + sql[dialect]).split(/^-- name: /m).slice(1);
  return new Map(
    sections.map((section) => {
      const name = section.slice(0, section.indexOf("\n")).trim();
      const names: string[] = [];
      const text = uncommented(section.slice(name.length)).replace(
        /@(\w+)/g,
        (_, param: string) => {
          names.push(param);
          return dialect === "sqlite" ? "?" : `$${names.length}`;
        },
      );
      return [name, { sql: text, names }];
    }),
  );
}

class Connection {
  readonly #templates: Map<string, Template>;

  constructor(readonly store: Store) {
    this.#templates = templates(store.dialect);
  }

  bind({ name, params, guard = false }: Write): Statement {
    const template = this.#templates.get(name);
    if (!template) throw new Error(`no statement is named ${name}`);
    const values = template.names.map((param) => params[param] ?? null);
    return {
      name,
      sql: template.sql,
      parameters: values.map((v) => (typeof v === "boolean" ? +v : v)),
      guard,
    };
  }

  /** Only PostgreSQL has `lock_` statements: SQLite has one writer at a time. */
  bindAll(writes: readonly Write[]): Statement[] {
    const needed = writes.filter((w) => this.#templates.has(w.name) || !w.name.startsWith("lock_"));
    return needed.map((write) => this.bind(write));
  }

  async ensureSchema(): Promise<void> {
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
      throw new CorruptState(
        `the store has schema version ${version}, and this package knows only ${VERSION}: upgrade holdback`,
      );
    }
  }
}

/** Opens on first use. It closes a store that it opened, and leaves one that it was given. */
export class Database {
  readonly #source: Store | string;
  #connection?: Promise<Connection>;
  closed = false;

  constructor(source: Store | string) {
    this.#source = source;
  }

  async read<Shape>(name: string, params: Params = {}): Promise<Shape[]> {
    const connection = await this.#connect();
    return (await connection.store.read(connection.bind({ name, params }))) as Shape[];
  }

  async first<Shape>(name: string, params: Params = {}): Promise<Shape | undefined> {
    return (await this.read<Shape>(name, params))[0];
  }

  /** Runs one write, and gives the rows that it took. */
  async claim<Shape>(name: string, params: Params): Promise<Shape[]> {
    const connection = await this.#connect();
    return (await connection.store.write([connection.bind({ name, params })]))[0] as Shape[];
  }

  /** Gives the name of the guard that rolled the transaction back, if one did. */
  async transact(writes: readonly Write[], wakeAt?: number): Promise<string | undefined> {
    const connection = await this.#connect();
    // The alarm comes first: one too many is harmless, and one too few strands a hold.
    if (wakeAt !== undefined) await connection.store.wakeBy?.(wakeAt);
    try {
      await connection.store.write(connection.bindAll(writes));
      return undefined;
    } catch (error) {
      if (error instanceof NoRow) return error.statement;
      throw error;
    }
  }

  async wakeBy(time: number): Promise<void> {
    await (await this.#connect()).store.wakeBy?.(time);
  }

  async close(): Promise<void> {
    if (this.closed) return;
    this.closed = true;
    const connection = await this.#connection?.catch(() => undefined);
    if (connection) await this.#release(connection.store);
  }

  #connect(): Promise<Connection> {
    if (this.closed) throw new NotAllowed("the store has been closed");
    return (this.#connection ??= this.#open().catch((error: unknown) => {
      this.#connection = undefined;
      throw error;
    }));
  }

  async #open(): Promise<Connection> {
    const store = typeof this.#source === "string" ? await openStore(this.#source) : this.#source;
    try {
      const connection = new Connection(store);
      await connection.ensureSchema();
      return connection;
    } catch (error) {
      await this.#release(store);
      throw error;
    }
  }

  async #release(store: Store): Promise<void> {
    if (store !== this.#source) await (store as OwnStore).close();
  }
}
