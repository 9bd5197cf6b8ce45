import { type Keys } from "../core/index.js";
import { type Credentials } from "./credentials.js";
import type { DelegateOptions } from "./terms.js";
export interface AccessOptions extends Credentials {
    /** Pins the supplier's keys. Otherwise they are the ones that it publishes. */
    keys?: Keys;
    /** What an opaque token grants, separated by spaces. */
    scopes?: string;
    /** The schemes without scopes, such as an API key, that you hold. */
    holds?: string[];
    /** Scopes that the supplier does not state, by operation: `{ cancel: ["tasks:cancel"] }`. */
    require?: Record<string, string[]>;
    /** The chain that the token came down, first holder first, so that a refusal can name the hop. */
    hops?: {
        name: string;
        scopes: string[];
    }[];
    /** For a granted scope, the scopes that it also stands for. */
    aliases?: Record<string, string[]>;
    /** Enforces a card that declares only A2A 0.x. */
    strict?: boolean;
}
export interface Requirements {
    /** From `admission.prepare`. */
    prepared: string;
    /** The optional operations that will be used. */
    uses: string[];
}
/** Throws `CapabilityScopeDivergence`, or gives the credentials with the token that it judged. */
export declare function admit({ prepared, uses }: Requirements, { scopes, holds, require, hops, aliases, strict }: AccessOptions, credentials: Credentials, { skill, anySkill, deadline }: DelegateOptions, now: number): Promise<Credentials>;
