export interface Amount {
    minorUnits: number;
    currency: string;
}
/** Reads "1250.00 USD". Text that could mean two amounts is refused with the reason. */
export declare function parse(text: string): Amount;
export declare function format({ minorUnits, currency }: Amount): string;
