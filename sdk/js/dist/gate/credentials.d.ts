import { type admission, type HttpRequest } from "../core/index.js";
/** A bearer token, or a function that gives the current one. */
export type Token = string | (() => string | Promise<string>);
export interface Credentials {
    /** What the work is sent with. Leave it out for an open agent. */
    token?: Token;
    /** A second credential of the same owner, which can still cancel once `token` is revoked. */
    controlToken?: Token;
    /** Sent with every request to the supplier: an API key, say. */
    headers?: Record<string, string>;
    /** The OAuth client that revokes and introspects `token`. */
    client?: {
        id: string;
        secret: string;
    };
}
export interface Peer {
    supplier: string;
    endpoint: string;
}
export type CredentialSource = (peer: Peer) => Credentials | string | undefined | Promise<Credentials | string | undefined>;
/** Forgives what comes along when a token is pasted, or read from a file. */
export declare function bearer(token: Token | undefined): Promise<string | undefined>;
export declare function grantOf(token: Token | undefined, scopes: string | undefined): Promise<admission.Grant>;
/** A card names its own supplier, so the endpoint is part of the key: no card can borrow a token. */
export declare const peerKey: ({ supplier, endpoint }: Peer) => string;
export declare class Keyring {
    #private;
    constructor(source: CredentialSource | undefined);
    /** Connecting with no credentials of one's own leaves those that the gate can already find. */
    connect(peer: Peer, { token, controlToken, headers, client }: Credentials): Promise<void>;
    find(peer: Peer): Promise<Credentials | undefined>;
    /** The headers and body of `request`, with the credential that it names. */
    authorize(peer: Peer, request: Pick<HttpRequest, "headers" | "body" | "credential">): Promise<{
        headers: Headers;
        body?: string;
    }>;
}
