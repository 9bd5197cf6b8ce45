import { type gate, type HttpRequest } from "../core/index.js";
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
    /** The id of the delegation that the request is about, if there is one. */
    delegation?: string;
}
export type CredentialSource = (peer: Peer) => Credentials | string | undefined | Promise<Credentials | string | undefined>;
/** Forgives what comes along when a token is pasted, or read from a file. */
export declare function bearer(token: Token | undefined): Promise<string | undefined>;
/** A card names its own supplier, so the endpoint is part of the key: no card can borrow a token. */
export declare const peerKey: ({ supplier, endpoint }: Peer) => string;
/** `init` with the named credential. It follows no redirect, which would carry that elsewhere. */
export declare function authorized(credentials: Credentials | undefined, credential: HttpRequest["credential"], init: RequestInit): Promise<RequestInit>;
export declare class Keyring {
    #private;
    constructor(source: CredentialSource | undefined);
    /** Registers what `connect` was given. Given nothing, it keeps what the gate can already find. */
    connect(peer: Peer, { token, controlToken, headers, client }: Credentials): () => Promise<Credentials>;
    /** Ties a delegation to the very token that was admitted. */
    pin(id: string, credentials: Credentials): void;
    unpin(id: string): void;
    of({ id, supplier, detail, authority }: gate.View): Promise<Credentials | undefined>;
}
