// Plain JavaScript has no compiler to catch a misspelt option, and `buget` must not mean "no budget".

import { InvalidInput } from "./core/index.js";

/** Every member of `T`, so that the compiler keeps the list whole. */
export type Names<T> = Record<keyof T, true>;

export function checkNames<T extends object>(what: string, given: T, known: Names<T>): void {
  const unknown = Object.keys(given).find((name) => !Object.hasOwn(known, name));
  if (unknown !== undefined) {
    const names = Object.keys(known).join(", ");
    throw new InvalidInput(`${JSON.stringify(unknown)} is not one of ${what}: ${names}`);
  }
}
