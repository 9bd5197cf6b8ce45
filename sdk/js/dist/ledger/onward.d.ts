import type { Delegation } from "../gate/delegation.js";
import type { Supplier } from "../gate/supplier.js";
import type { Terms } from "../gate/terms.js";
import type { Work } from "./work.js";
export interface OnwardTerms extends Omit<Terms, "key" | "settle" | "supersedes" | "revokeOnStop"> {
    /** Tells several children of one task apart. */
    name?: string | undefined;
}
/** Made by `Ledger.onward`. */
export declare class Onward {
    #private;
    /** `supplier.delegate`, as an effect of `work`. */
    delegate<Input, Output>({ delegator, id }: Work, supplier: Supplier<Input, Output>, input: Input, { name, ...terms }: OnwardTerms): Promise<Delegation<Input, Output>>;
}
