import { type AccessOptions } from "../gate/access.js";
import type { Services } from "../gate/services.js";
import { Supplier, type Updates } from "../gate/supplier.js";
import type { A2AProtocol } from "./client.js";
export interface ConnectOptions extends AccessOptions {
    /** The card's JSON, if you have it already: an extended card, say. */
    card?: string;
    /** The default is the first of push, stream and poll that is possible. */
    updates?: Updates;
}
export declare function connect(services: Services, protocol: A2AProtocol, url: string, options: ConnectOptions): Promise<Supplier>;
