import type { A2AInput, A2AResult } from "../a2a/client.js";
import type { gate, JsonObject } from "../core/index.js";
import { type Requirements } from "./access.js";
import { Delegation } from "./delegation.js";
import type { Protocol } from "./protocol.js";
import { type Terms } from "./terms.js";
/** How news of a task arrives. Polling always goes on, as the safety net. */
export type Updates = "push" | "stream" | "poll";
/** What a protocol learned of a supplier when it connected. */
export interface Offer<Input, Output> extends Requirements {
    protocol: Protocol<Input, Output>;
    terms: Pick<gate.Terms, "protocol" | "endpoint" | "supplier"> & JsonObject;
    updates: Updates;
    /** Throws if the supplier cannot take this work. */
    check?(input: Input): void;
}
/** A connected supplier. */
export declare class Supplier<Input = A2AInput, Output = A2AResult> {
    #private;
    /** The identity that its receipts are issued under. */
    readonly name: string;
    readonly endpoint: string;
    /** It speaks the compensation extension, so it can sign receipts. */
    readonly cooperative: boolean;
    readonly updates: Updates;
    /**
     * Checks the token, holds the money, and sends the work. Once the hold is saved, whatever the
     * supplier answers is in the delegation's view, and is not thrown.
     */
    delegate(input: Input, terms: Terms): Promise<Delegation<Input, Output>>;
}
