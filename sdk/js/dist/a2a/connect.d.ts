import { type Keys } from "../core/index.js";
import { type Credentials } from "../gate/credentials.js";
import type { Services } from "../gate/services.js";
import { Supplier } from "../gate/supplier.js";
import type { A2AProtocol } from "./client.js";
export interface ConnectOptions extends Credentials {
    /** Pins the supplier's keys. Otherwise they are taken from its card, and follow it. */
    keys?: Keys;
    /** The card's JSON, if you have it already: an extended card, say. */
    card?: string;
    /** Streams if the card allows. The default is true. */
    stream?: boolean;
    /** What an opaque token grants, separated by spaces. */
    scopes?: string;
    /** The schemes without scopes, such as an API key, that you hold. */
    holds?: string[];
    /** Scopes that the card does not state, by operation: `{ cancel: ["tasks:cancel"] }`. */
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
export declare function connect(services: Services, protocol: A2AProtocol, url: string, options: ConnectOptions): Promise<Supplier>;
