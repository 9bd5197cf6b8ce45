export type SqlValue = string | number | null;

export type Row = Record<string, SqlValue>;

export interface Statement {
  /** With `?` for each parameter in SQLite, and `$1`, `$2`… in PostgreSQL. */
  sql: string;
  params: SqlValue[];
  /** The transaction is rolled back if this statement changes no row. */
  guard?: boolean;
}

/** A SQL database. Holdback brings the schema and the statements; a store only runs them. */
export interface Store {
  readonly dialect: "sqlite" | "postgres";

  /** Runs one statement, and gives its rows with integers as numbers. */
  query(statement: Statement): Promise<Row[]>;

  /** Commits all of the statements durably, or none. Gives the guard that changed no row, if any. */
  transact(statements: readonly Statement[]): Promise<Statement | undefined>;

  /** Where no worker can stay running: sees to it that `runDue` is called by `time` at the latest. */
  wakeBy?(time: number): Promise<void>;

  close?(): Promise<void>;
}
