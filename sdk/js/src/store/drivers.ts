import { InvalidInput } from "../core/index.js";
import type { OwnStore } from "./store.js";

export async function openStore(location: string): Promise<OwnStore> {
  const scheme = /^\s*([a-z][a-z0-9+]*):\/\//i.exec(location)?.[1]?.toLowerCase();
  if (scheme === "postgres" || scheme === "postgresql") {
    const { PostgresStore } = await import("./postgres.js");
    return new PostgresStore(location.trim());
  }
  // SQLite reads an empty path as a temporary database, which would lose every hold.
  if (scheme !== undefined || location.trim() === "") {
    throw new InvalidInput("a store is the path of a SQLite file, or a postgresql:// URL");
  }
  const { SqliteStore } = await import("./sqlite.js");
  return SqliteStore.open(location);
}
