// The one instance of the component, and the conversions at its boundary.

import modules from "#modules";
import { instantiate, type ImportObject, type Root } from "../../generated/holdback.js";
import type * as wit from "../../generated/interfaces/holdback-core-types.js";
import { errorFor, HoldbackError, InvalidInput, TooLarge } from "./errors.js";
import type { Action, JsonObject, Keys, Options } from "./types.js";

const imports = {
  "wasi:random/random": { getRandomU64: () => crypto.getRandomValues(new BigUint64Array(1))[0] },
} as unknown as ImportObject;

let instance: Root | undefined;
let inputLimit = 0;

type Bytes = Uint8Array<ArrayBuffer>;

function decode(base64: string): Bytes {
  // Where a runtime has it, this saves a fifth of the cold start.
  const { Buffer } = globalThis as { Buffer?: { from(text: string, encoding: string): Bytes } };
  if (Buffer) return Buffer.from(base64, "base64");
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

function compiled(name: string): WebAssembly.Module {
  const module = modules[name] as string | Bytes | WebAssembly.Module;
  if (module instanceof WebAssembly.Module) return module;
  const bytes = typeof module === "string" ? decode(module) : module;
  return (modules[name] = new WebAssembly.Module(bytes));
}

function start(): Root {
  const root = instantiate(compiled, imports);
  inputLimit = root.json.inputLimit();
  return root;
}

function measure(value: unknown, size: (text: string) => number): number {
  if (typeof value === "string") return size(value);
  let total = 0;
  if (typeof value === "object" && value !== null) {
    for (const member of Object.values(value)) total += measure(member, size);
  }
  return total;
}

const units = (text: string): number => text.length;
const bytes = (text: string): number => new TextEncoder().encode(text).length;

/** A UTF-16 unit takes one to three bytes, so few inputs need encoding to be judged. */
function checkSize(args: unknown[]): void {
  const length = measure(args, units);
  if (length * 3 <= inputLimit) return;
  if (length > inputLimit || measure(args, bytes) > inputLimit) {
    throw new TooLarge(`the input is over the limit of ${inputLimit} bytes`);
  }
}

/** Calls are synchronous, so no two ever overlap. Each thread has an instance of its own. */
export function call<Args extends unknown[], Result>(
  pick: (exports: Root) => (...args: Args) => Result,
  ...args: Args
): Result {
  instance ??= start();
  checkSize(args);
  try {
    return pick(instance)(...args);
  } catch (cause) {
    const { payload } = cause as { payload?: wit.Failure };
    if (payload) throw errorFor(payload);
    // A call that was cut short leaves an instance that still answers, from damaged memory.
    instance = undefined;
    if (cause instanceof TypeError) {
      throw new InvalidInput(`an argument has the wrong type: ${cause.message}`, { cause });
    }
    throw new HoldbackError("internal", "the component trapped; nothing was changed", { cause });
  }
}

/** The bindings would wrap a negative or oversized number round in silence. */
export function u64(name: string, value: number): bigint {
  if (!Number.isSafeInteger(value) || value < 0) {
    throw new InvalidInput(`${name} must be a whole number from 0 to 2^53-1, not ${String(value)}`);
  }
  return BigInt(value);
}

export const time = (now: number): bigint => u64("now", now);

export const optionalU64 = (name: string, value: number | undefined): bigint | undefined =>
  value === undefined ? undefined : u64(name, value);

export const optionalNumber = (value: bigint | undefined): number | undefined =>
  value === undefined ? undefined : Number(value);

export const object = (json: string): JsonObject =>
  json === "{}" ? {} : (JSON.parse(json) as JsonObject);

export const text = (options: Options | undefined): string =>
  options === undefined ? "" : JSON.stringify(options);

export const keysText = (keys: Keys): string =>
  typeof keys === "string" ? keys : JSON.stringify(keys);

export const action = (raw: wit.Action): Action => ({ ...raw, detail: object(raw.detail) });
