import type { Entry, SqlValue, Statement } from "../core/step.js";

export type { Entry, SqlValue, Statement } from "../core/step.js";

export type Row = Record<string, SqlValue>;

/** A guard changed no row, and the transaction was rolled back. */
export class NoRow extends Error {
  override name = "NoRow";
  readonly statement: string;

  constructor(statement: string) {
    super(`${statement} changed no row`);
    this.statement = statement;
  }
}

interface AnyStore {
  /** The most bytes in one value. A larger request is refused, and a larger result is not kept. */
  readonly largestValue?: number | undefined;

  /** Where no worker can stay running: sees to it that `runDue` is called by `time` at the latest. */
  wakeBy?(time: number): Promise<void>;
}

/** A SQL database. Holdback brings the schema and the statements; a store only runs them. */
export interface Store extends AnyStore {
  readonly dialect: "sqlite" | "postgres";

  /** Runs one query, and gives its rows with integers as numbers. */
  read(statement: Statement): Promise<Row[]>;

  /** Commits all of the statements durably, or none, and gives the rows of each. Throws `NoRow`. */
  write(statements: readonly Statement[]): Promise<Row[][]>;
}

/** Any other database. Keys are ASCII, and a read sees every commit that has returned. */
export interface KeyValueStore extends AnyStore {
  get(key: string): Promise<string | null | undefined>;

  /** The first `limit` entries with `start <= key < end`, in the order of their keys' bytes. */
  scan(start: string, end: string, limit: number): Promise<{ key: string; value: string }[]>;

  /**
   * If every entry of `expect` is as it says, commits all of `set` durably. Otherwise changes
   * nothing, and gives false. A null value is a key that must be absent, or is to be deleted.
   */
  commit(expect: readonly Entry[], set: readonly Entry[]): Promise<boolean>;
}

/** A store that Holdback opened, and so closes. */
export interface OwnStore extends Store {
  close(): Promise<void>;
}

export const isPostgresUrl = (location: string): boolean =>
  /^\s*postgres(ql)?:\/\//i.test(location);
