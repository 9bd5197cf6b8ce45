import { HoldbackError, type HttpRequest } from "../core/index.js";
/** A bearer token, or a function that gives the current one. */
export type Token = string | (() => string | Promise<string>);
/** The client that the work's token was issued to, and which revokes and introspects it. */
export interface OAuthClient {
    id: string;
    /** Sent by HTTP Basic. Without one, the client only names itself. */
    secret?: string;
}
export interface Credentials {
    /** What the work is sent with. Leave it out for an open agent. */
    token?: Token;
    /** A second credential of the same owner, which can still cancel once `token` is revoked. */
    controlToken?: Token;
    /** Sent with every request to the supplier: an API key, say. */
    headers?: Record<string, string>;
    client?: OAuthClient;
    /** For work with an `authority`: the very token that `peer.delegation` was sent with. */
    sentToken?: string;
}
/** Where requests go. Any card can claim any supplier's name, so choose a token by `endpoint`. */
export interface Peer {
    supplier: string;
    endpoint: string;
    protocol: string;
    /** The id of the delegation that the request is about, if there is one yet. */
    delegation?: string;
}
export type CredentialSource = (peer: Peer) => Credentials | string | undefined | Promise<Credentials | string | undefined>;
/** Forgives what comes along when a token is pasted, or read from a file. */
export declare function bearer(token: Token | undefined): Promise<string | undefined>;
export declare const noCredential: (why: string) => HoldbackError;
/** Fixes the work's token as the one to revoke, having seen that it can be revoked on its own. */
export declare function revocable(credentials: Credentials): Promise<Credentials>;
/** `init` with the named credential. It follows no redirect, which would carry that elsewhere. */
export declare function authorized(credentials: Credentials, credential: HttpRequest["credential"], init: RequestInit): Promise<RequestInit>;
