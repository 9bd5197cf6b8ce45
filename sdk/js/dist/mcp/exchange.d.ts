import { type JsonObject } from "../core/index.js";
import type { Line } from "../gate/protocol.js";
import { type Answer } from "../http.js";
export declare const CLIENT_INFO: {
    name: string;
    version: string;
};
export interface Call {
    method: string;
    params: JsonObject;
}
/** The transport opens a stream for the server's own messages, unless it hears that there is none. */
export declare const withoutListening: (fetch: (url: string, init: RequestInit) => Promise<Response>) => (url: string | URL, init?: RequestInit) => Promise<Response>;
export declare class Exchanges {
    #private;
    call(line: Line, credential: string, { method, params }: Call): Promise<Answer>;
}
