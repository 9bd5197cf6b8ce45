// Plain JavaScript has no compiler to catch a misspelt option, and `buget` must not mean "no budget".
import { InvalidInput } from "./core/index.js";
export function checkNames(what, given, known) {
    const unknown = Object.keys(given).find((name) => !Object.hasOwn(known, name));
    if (unknown !== undefined) {
        const names = Object.keys(known).join(", ");
        throw new InvalidInput(`${JSON.stringify(unknown)} is not one of ${what}: ${names}`);
    }
}
