import type { JsonObject } from "./types.js";
/** A gate's timeline. What was not observed is null. */
export declare function row(state: string): JsonObject;
