// A step's reads and writes, on whichever store was given.

import { openStore } from "#runtime";
import { engine, errorFor, InvalidInput, NotAllowed } from "../core/index.js";
import type { Config, Entry, Read, Writes } from "../core/step.js";
import {
  isPostgresUrl,
  NoRow,
  type KeyValueStore,
  type OwnStore,
  type Store,
} from "../store/store.js";

export type AnyStore = Store | KeyValueStore;

export type Rows = Record<string, readonly object[]>;

function configOf(store: string | AnyStore): Config["store"] {
  if (typeof store === "string") return { kind: isPostgresUrl(store) ? "postgres" : "sqlite" };
  const { dialect, commit, largestValue } = (store ?? {}) as Partial<Store & KeyValueStore>;
  const kind = dialect ?? (commit && "key_value");
  if (!kind) throw new InvalidInput("a store is a path, a URL, a Store or a KeyValueStore");
  return { kind, largest_value: largestValue };
}

/** False on a conflict. */
async function commit(store: AnyStore, { sql, batch }: Writes): Promise<boolean> {
  if (batch) {
    const committed = await (store as KeyValueStore).commit(batch.expect, batch.set);
    // Taking nothing for a conflict would commit the step again, for ever.
    if (typeof committed === "boolean") return committed;
    throw new TypeError("a store's commit must give true or false");
  }
  try {
    await (store as Store).write(sql);
    return true;
  } catch (error) {
    if (error instanceof NoRow) return false;
    throw error;
  }
}

/** Opens on first use. It closes a store that it opened, and leaves one that it was given. */
export class Storage {
  readonly config: Config["store"];
  readonly #source: string | AnyStore;
  readonly #clock: () => number;
  readonly #remembered = new Map<string, string>();
  #opened: Promise<AnyStore> | undefined;
  #isClosed = false;

  constructor(source: string | AnyStore, clock: () => number) {
    this.config = configOf(source);
    this.#source = source;
    this.#clock = clock;
  }

  async read(reads: readonly Read[]): Promise<Rows> {
    return this.#read(await this.#open(), reads);
  }

  /** False on a conflict. */
  async commit(writes: Writes): Promise<boolean> {
    return commit(await this.#open(), writes);
  }

  async wakeBy(time: number): Promise<void> {
    if (typeof this.#source !== "string") await this.#source.wakeBy?.(time);
  }

  remember({ key, value }: Entry): void {
    if (value === null) this.#remembered.delete(key);
    else this.#remembered.set(key, value);
  }

  async close(): Promise<void> {
    if (this.#isClosed) return;
    this.#isClosed = true;
    await this.#release(await this.#opened?.catch(() => undefined));
  }

  async #read(store: AnyStore, reads: readonly Read[]): Promise<Rows> {
    const rowsOf = async ({ sql, scan, get, recall }: Read): Promise<readonly object[]> => {
      if (sql) return (store as Store).read(sql);
      const entries = store as KeyValueStore;
      if (scan) return entries.scan(scan.start, scan.end, scan.limit);
      const value = get === undefined ? this.#remembered.get(recall) : await entries.get(get);
      return value === undefined || value === null ? [] : [{ key: get ?? recall, value }];
    };
    const found = reads.map(async (read) => [read.id, await rowsOf(read)] as const);
    return Object.fromEntries(await Promise.all(found));
  }

  #open(): Promise<AnyStore> {
    if (this.#isClosed) throw new NotAllowed("the store has been closed");
    return (this.#opened ??= this.#connect().catch((error: unknown) => {
      this.#opened = undefined;
      throw error;
    }));
  }

  /** The engine creates the schema, or migrates it, in a command of one step. */
  async #connect(): Promise<AnyStore> {
    const store = typeof this.#source === "string" ? await openStore(this.#source) : this.#source;
    try {
      for (let rows: Rows = {}; ;) {
        const input = { command: { open_store: {} }, rows, now: this.#clock() };
        const { reads, writes, error } = engine.run({ store: this.config }, input);
        if (error) throw errorFor(error);
        if (reads) rows = { ...rows, ...(await this.#read(store, reads)) };
        else if (writes && !(await commit(store, writes))) rows = {};
        else return store;
      }
    } catch (error) {
      await this.#release(store);
      throw error;
    }
  }

  async #release(store: AnyStore | undefined): Promise<void> {
    if (store && store !== this.#source) await (store as OwnStore).close();
  }
}
