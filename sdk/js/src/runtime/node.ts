// What only Node, Deno and Bun can do. web.ts takes its place elsewhere.

import { subscribe } from "node:diagnostics_channel";
import type { IncomingMessage, ServerResponse } from "node:http";
import { InvalidInput } from "../core/index.js";
import { PostgresStore } from "../store/postgres.js";
import { SqliteStore } from "../store/sqlite.js";
import { isPostgresUrl, type OwnStore } from "../store/store.js";

export async function openStore(location: string): Promise<OwnStore> {
  if (isPostgresUrl(location)) return PostgresStore.open(location.trim());
  // SQLite reads an empty path as a temporary database, which would lose every hold.
  if (/^\s*([a-z][a-z0-9+]*:\/\/|$)/i.test(location)) {
    throw new InvalidInput("a store is the path of a SQLite file, or a postgresql:// URL");
  }
  return SqliteStore.open(location);
}

/** By the headers of their requests. */
let responses: WeakMap<object, ServerResponse> | undefined;

/**
 * Gives a function that fixes the HTTP status of the response to the request with these headers.
 * The A2A SDK answers every JSON-RPC error with 200, and shows a handler only the headers.
 */
export function statusSetter(): (headers: object, status: number) => void {
  if (!responses) {
    responses = new WeakMap();
    subscribe("http.server.request.start", (message) => {
      const { request, response } = message as {
        request: IncomingMessage;
        response: ServerResponse;
      };
      responses?.set(request.headers, response);
    });
  }
  return (headers, status) => {
    const response = responses?.get(headers);
    if (response) Object.defineProperty(response, "statusCode", { get: () => status, set() {} });
  };
}
