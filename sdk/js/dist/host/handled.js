// How a user's function ended, in the engine's words.
import { HoldbackError } from "../core/index.js";
/** Throw this from `apply` or `call` only when the downstream system definitely refused. */
export class NotApplied extends HoldbackError {
    name = "NotApplied";
    constructor(message = "the effect was refused", options) {
        super("not_applied", message, options);
    }
}
export function returned(value, replacer) {
    // JSON would write NaN as null, which is an undo's word for success.
    if (typeof value === "number" && !Number.isFinite(value))
        return { returned: {} };
    try {
        return { returned: { value: JSON.stringify(value ?? null, replacer) } };
    }
    catch {
        return { returned: {} };
    }
}
/** Only `{ fee }` alone: a downstream response that happens to have a `fee` is no word of success. */
export function asFee(value) {
    const { fee, ...others } = (value ?? {});
    const isFee = typeof fee === "string" && Object.keys(others).length === 0;
    return isFee ? { fee: { amount: fee } } : undefined;
}
