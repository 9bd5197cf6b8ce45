// The one instance of the component, and the conversions at its boundary.
import modules from "#modules";
import { instantiate } from "../../generated/holdback.js";
import { errorFor, HoldbackError, InvalidInput, TooLarge } from "./errors.js";
const imports = {
    "wasi:random/random": { getRandomU64: () => crypto.getRandomValues(new BigUint64Array(1))[0] },
};
let instance;
let inputLimit = 0;
function compiled(name) {
    const module = modules[name];
    if (typeof module !== "string")
        return module;
    const binary = atob(module);
    const bytes = new Uint8Array(binary.length);
    for (let i = 0; i < bytes.length; i++)
        bytes[i] = binary.charCodeAt(i);
    return (modules[name] = new WebAssembly.Module(bytes));
}
function start() {
    const root = instantiate(compiled, imports);
    inputLimit = root.json.inputLimit();
    return root;
}
function measure(value, size) {
    if (typeof value === "string")
        return size(value);
    let total = 0;
    if (typeof value === "object" && value !== null) {
        for (const member of Object.values(value))
            total += measure(member, size);
    }
    return total;
}
const units = (text) => text.length;
const bytes = (text) => new TextEncoder().encode(text).length;
/** A UTF-16 unit takes one to three bytes, so few inputs need encoding to be judged. */
function checkSize(args) {
    const length = measure(args, units);
    if (length * 3 <= inputLimit)
        return;
    if (length > inputLimit || measure(args, bytes) > inputLimit) {
        throw new TooLarge(`the input is over the limit of ${inputLimit} bytes`);
    }
}
/** Calls are synchronous, so no two ever overlap. Each thread has an instance of its own. */
export function call(pick, ...args) {
    instance ??= start();
    checkSize(args);
    try {
        return pick(instance)(...args);
    }
    catch (cause) {
        const { payload } = cause;
        if (payload)
            throw errorFor(payload.code, payload.message, object(payload.detail));
        // A call that was cut short leaves an instance that still answers, from damaged memory.
        instance = undefined;
        if (cause instanceof TypeError) {
            throw new InvalidInput(`an argument has the wrong type: ${cause.message}`, { cause });
        }
        throw new HoldbackError("trapped", "the component trapped; nothing was changed", { cause });
    }
}
/** The bindings would wrap a negative or oversized number round in silence. */
export function u64(name, value) {
    if (!Number.isSafeInteger(value) || value < 0) {
        throw new InvalidInput(`${name} must be a whole number from 0 to 2^53-1, not ${String(value)}`);
    }
    return BigInt(value);
}
export const time = (now) => u64("now", now);
export const optionalU64 = (name, value) => value === undefined ? undefined : u64(name, value);
export const optionalNumber = (value) => value === undefined ? undefined : Number(value);
export const object = (json) => json === "{}" ? {} : JSON.parse(json);
export const text = (options) => options === undefined ? "" : JSON.stringify(options);
export const keysText = (keys) => typeof keys === "string" ? keys : JSON.stringify(keys);
export const actions = (list) => list.map((action) => ({ ...action, detail: object(action.detail) }));
