/** A user's own value travels as JSON text, so that the engine reads its numbers as they are. */
export declare function jsonText(what: string, value: unknown): string;
/** Plain JavaScript may pass a number for money, and `parse` says why that will not do. */
export declare function moneyText<Text extends string | undefined>(text: Text): Text;
/** JSON would turn NaN into null, and so into no limit at all. */
export declare function millis(what: string, time: Date | number | undefined): number | undefined;
