import { HoldbackError } from "../core/index.js";
import type { Handled } from "../core/step.js";
/** Throw this from `apply` or `call` only when the downstream system definitely refused. */
export declare class NotApplied extends HoldbackError {
    name: string;
    constructor(message?: string, options?: ErrorOptions);
}
type Replacer = (key: string, value: unknown) => unknown;
export declare function returned(value: unknown, replacer?: Replacer): Handled;
/** Only `{ fee }` alone: a downstream response that happens to have a `fee` is no word of success. */
export declare function asFee(value: unknown): Handled | undefined;
export {};
