// When each layer of stopping took effect: authority, work in flight, and reconciliation.

import { call, object, text } from "./component.js";
import type { JsonObject, Options } from "./types.js";

/** A gate's timeline. What was not observed is null. */
export function row(state: string): JsonObject {
  return object(call((c) => c.timeline.row, state));
}

/** The intervals and rates over `rows`, with their denominators. */
export function metrics(rows: readonly JsonObject[], options: Options = {}): JsonObject {
  const lines = rows.map((each) => JSON.stringify(each)).join("\n");
  return object(call((c) => c.timeline.metrics, lines, text(options)));
}
