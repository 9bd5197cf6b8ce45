import type { Delegation } from "../gate/delegation.js";
import type { Supplier } from "../gate/supplier.js";
import type { Terms } from "../gate/terms.js";
import type { Work } from "./work.js";
export declare const ONWARD_KIND = "delegation";
declare const RESERVED: readonly ["key", "settle", "supersedes"];
export interface OnwardTerms extends Omit<Terms, (typeof RESERVED)[number]> {
    /** Tells several children of one task apart. */
    name?: string;
}
/** Made by `Ledger.onward`. */
export declare class Onward {
    #private;
    /** `supplier.delegate`, as an effect of `work`. */
    delegate<Input, Output>(work: Work, supplier: Supplier<Input, Output>, input: Input, { name, ...terms }: OnwardTerms): Promise<Delegation<Input, Output>>;
}
export {};
