import { type Keys } from "../core/index.js";
import type { Names } from "../names.js";
import { type Credentials } from "./credentials.js";
import type { Terms } from "./terms.js";
export interface AccessOptions extends Omit<Credentials, "sentToken"> {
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
    /** Prepared cards, for a refusal to suggest if they would admit the token. */
    others?: string[];
}
export declare const ACCESS_OPTIONS: Names<AccessOptions>;
export interface Requirements {
    /** From `admission.prepare`. */
    prepared: string;
    /** The optional operations that will be used. */
    uses: string[];
}
export declare class Admission {
    #private;
    private readonly requirements;
    private readonly options;
    private readonly clock;
    constructor(requirements: Requirements, options: AccessOptions, clock: () => number);
    /** Throws `CapabilityScopeDivergence`, or gives the credentials with the token that it judged. */
    admit(credentials: Credentials, work: Terms): Promise<Credentials>;
}
