import { type Keys } from "../core/index.js";
import type { Credentials } from "../host/credentials.js";
import type { Names } from "../names.js";
import { Delegation } from "./delegation.js";
import { type A2AInput, type A2AResult } from "./messages.js";
import type { Recipe } from "./recipe.js";
import { type Terms } from "./terms.js";
/** How news of a task arrives. Polling always goes on, as the safety net. */
export type Updates = "push" | "stream" | "poll";
export interface AccessOptions extends Omit<Credentials, "sentToken"> {
    /** Pins the supplier's keys. Otherwise they are the ones that it publishes. */
    keys?: Keys | undefined;
    /** The schemes without scopes, such as an API key, that you hold. */
    holds?: string[] | undefined;
    /** Scopes that the supplier does not state, by operation: `{ cancel: ["tasks:cancel"] }`. */
    require?: Record<string, string[]> | undefined;
    /** The chain that the token came down, first holder first, so that a refusal can name the hop. */
    hops?: {
        name: string;
        scopes: string[];
    }[] | undefined;
    /** For a granted scope, the scopes that it also stands for. */
    aliases?: Record<string, string[]> | undefined;
    /** Enforces a card that declares only A2A 0.x. */
    strict?: boolean | undefined;
    /** Prepared cards, for a refusal to suggest if they would admit the token. */
    others?: string[] | undefined;
    /** The endpoint at which you know this same supplier to have been. Its open holds follow it here. */
    movedFrom?: string | undefined;
    /** Closes holds on your own evidence, if the supplier signs no receipts. */
    recipe?: Recipe<unknown, unknown> | undefined;
}
export interface ConnectOptions extends AccessOptions {
    /** The card's JSON, if you have it already: an extended card, say. */
    card?: string | undefined;
    /** The default is the first of push, stream and poll that is possible. */
    updates?: Updates | undefined;
}
export declare const ACCESS_OPTIONS: Names<AccessOptions>;
/** A connected supplier. */
export declare class Supplier<Input = A2AInput, Output = A2AResult> {
    #private;
    /** The identity that its receipts are issued under. */
    readonly name: string;
    readonly endpoint: string;
    /** It speaks the compensation extension, so it can sign receipts. */
    readonly cooperative: boolean;
    readonly updates: Updates;
    private constructor();
    /**
     * Checks the token, holds the money, and sends the work. Once the hold is saved, whatever the
     * supplier answers is in the delegation's view, and is not thrown.
     */
    delegate(input: Input, terms: Terms): Promise<Delegation<Input, Output>>;
}
