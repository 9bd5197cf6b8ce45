export type SqlValue = string | number | null;

export type Row = Record<string, SqlValue>;

export interface Statement {
  name: string;
  /** With `?` for each parameter in SQLite, and `$1`, `$2`… in PostgreSQL. */
  sql: string;
  parameters: SqlValue[];
  /** If it changes no row, the transaction must be rolled back. */
  guard: boolean;
}

/** A guard changed no row, and the transaction was rolled back. */
export class NoRow extends Error {
  override name = "NoRow";
  readonly statement: string;

  constructor(statement: string) {
    super(`${statement} changed no row`);
    this.statement = statement;
  }
}

/** A SQL database. Holdback brings the schema and the statements; a store only runs them. */
export interface Store {
  readonly dialect: "sqlite" | "postgres";

  /** Runs one query, and gives its rows with integers as numbers. */
  read(statement: Statement): Promise<Row[]>;

  /** Commits all of the statements durably, or none, and gives the rows of each. Throws `NoRow`. */
  write(statements: readonly Statement[]): Promise<Row[][]>;

  /** Where no worker can stay running: sees to it that `runDue` is called by `time` at the latest. */
  wakeBy?(time: number): Promise<void>;
}

/** A store that Holdback opened, and so closes. */
export interface OwnStore extends Store {
  close(): Promise<void>;
}
