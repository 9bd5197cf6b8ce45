import { InvalidInput } from "./core/index.js";
/** Written out by hand, because an object lists keys such as "10" in numeric order. */
function write(value) {
    if (Array.isArray(value))
        return `[${value.map(write).join(",")}]`;
    if (typeof value !== "object" || value === null)
        return JSON.stringify(value);
    const members = Object.keys(value)
        .sort()
        .map((key) => `${JSON.stringify(key)}:${write(value[key])}`);
    return `{${members.join(",")}}`;
}
/** Compact JSON with sorted keys: equal for equal values, in every SDK. */
export function canonical(what, value) {
    try {
        return write(JSON.parse(JSON.stringify(value ?? null)));
    }
    catch (cause) {
        throw new InvalidInput(`${what} cannot be written as JSON`, { cause });
    }
}
export const utf8 = (text) => new TextEncoder().encode(text);
export function base64url(bytes) {
    const base64 = btoa(String.fromCharCode(...new Uint8Array(bytes)));
    return base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}
export const hex = (bytes) => Array.from(new Uint8Array(bytes), (byte) => byte.toString(16).padStart(2, "0")).join("");
export const sha256Hex = async (text) => hex(await crypto.subtle.digest("SHA-256", utf8(text)));
