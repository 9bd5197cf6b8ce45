import { InvalidInput, money } from "./core/index.js";

/** A user's own value travels as JSON text, so that the engine reads its numbers as they are. */
export function jsonText(what: string, value: unknown): string {
  try {
    return JSON.stringify(value ?? null);
  } catch (cause) {
    throw new InvalidInput(`${what} cannot be written as JSON`, { cause });
  }
}

/** Plain JavaScript may pass a number for money, and `parse` says why that will not do. */
export function moneyText<Text extends string | undefined>(text: Text): Text {
  if (text !== undefined && typeof text !== "string") money.parse(text);
  return text;
}

/** JSON would turn NaN into null, and so into no limit at all. */
export function millis(what: string, time: Date | number | undefined): number | undefined {
  const value = time?.valueOf();
  if (value === undefined || (Number.isSafeInteger(value) && value >= 0)) return value;
  throw new InvalidInput(`${what} is not a valid date or a whole number of milliseconds`);
}
