import type { JsonObject, Options } from "./types.js";
/** A gate's timeline. What was not observed is null. */
export declare function row(state: string): JsonObject;
/** The intervals and rates over `rows`, with their denominators. */
export declare function metrics(rows: readonly JsonObject[], options?: Options): JsonObject;
