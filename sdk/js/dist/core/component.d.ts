import { type Root } from "../../generated/holdback.js";
import type * as wit from "../../generated/interfaces/holdback-core-types.js";
import type { Action, JsonObject, Keys, Options } from "./types.js";
/** Calls are synchronous, so no two ever overlap. Each thread has an instance of its own. */
export declare function call<Args extends unknown[], Result>(pick: (exports: Root) => (...args: Args) => Result, ...args: Args): Result;
/** The bindings would wrap a negative or oversized number round in silence. */
export declare function u64(name: string, value: number): bigint;
export declare const time: (now: number) => bigint;
export declare const optionalU64: (name: string, value: number | undefined) => bigint | undefined;
export declare const optionalNumber: (value: bigint | undefined) => number | undefined;
export declare const object: (json: string) => JsonObject;
export declare const text: (options: Options | undefined) => string;
export declare const keysText: (keys: Keys) => string;
export declare const action: (raw: wit.Action) => Action;
