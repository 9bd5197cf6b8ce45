// Amounts as people write them, with ISO 4217's exponents.
import { call, u64 } from "./component.js";
import { InvalidInput } from "./errors.js";
/** Reads "1250.00 USD". Text that could mean two amounts is refused with the reason. */
export function parse(text) {
    if (typeof text !== "string") {
        throw new InvalidInput('write money as text, such as "1250.00 USD": a number is inexact, and has no currency');
    }
    const { minorUnits, currency } = call((c) => c.money.parse, text);
    return { minorUnits: Number(minorUnits), currency };
}
export function format({ minorUnits, currency }) {
    return call((c) => c.money.format, { minorUnits: u64("minorUnits", minorUnits), currency });
}
