import type { AccessOptions } from "../gate/access.js";
import type { Services } from "../gate/services.js";
import { Supplier } from "../gate/supplier.js";
import type { A2AProtocol } from "./client.js";
export interface ConnectOptions extends AccessOptions {
    /** The card's JSON, if you have it already: an extended card, say. */
    card?: string;
    /** Streams if the card allows. The default is true. */
    stream?: boolean;
}
export declare function connect(services: Services, protocol: A2AProtocol, url: string, options: ConnectOptions): Promise<Supplier>;
