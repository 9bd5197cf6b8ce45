import type { Answer, CredentialsWanted } from "../core/step.js";
/** What an OAuth token endpoint answered. */
export interface TokenResponse {
    access_token: string;
}
/** A bearer token or a token response, or a function that gives the current one. */
export type Token = string | TokenResponse | (() => string | TokenResponse | Promise<string | TokenResponse>);
/** The client that the work's token was issued to, and which revokes and introspects it. */
export interface OAuthClient {
    id: string;
    /** Sent by HTTP Basic. Without one, the client only names itself. */
    secret?: string | undefined;
}
export interface Credentials {
    /** What the work is sent with. Leave it out for an open agent. */
    token?: Token | undefined;
    /** A second credential of the same owner, which can still cancel once `token` is revoked. */
    controlToken?: Token | undefined;
    /** Sent with every request to the supplier: an API key, say. */
    headers?: Record<string, string> | undefined;
    client?: OAuthClient | undefined;
    /** For work with an `authority`: the very token that `peer.delegation` was sent with. */
    sentToken?: string | undefined;
    /** What an opaque token grants, separated by spaces. */
    scopes?: string | undefined;
}
/** Where requests go. Any card can claim any supplier's name, so choose a token by `endpoint`. */
export interface Peer {
    supplier: string;
    endpoint: string;
    protocol: string;
    /** The id of the delegation that the request is about, if there is one yet. */
    delegation?: string;
}
export type CredentialsCallback = (peer: Peer) => Credentials | string | undefined | Promise<Credentials | string | undefined>;
/** The credentials that were given with a command, and those that it last found. */
export interface InUse {
    given: Credentials | undefined;
    found?: Credentials | undefined;
}
export declare class CredentialSources {
    #private;
    constructor(callback: CredentialsCallback | undefined);
    connected(peer: {
        supplier: string;
        endpoint: string;
    }, { given }: InUse): void;
    sent(id: string, sentToken: string | null, { given, found }: InUse): void;
    forget(id: string): void;
    find(wanted: CredentialsWanted, inUse: InUse): Promise<Answer>;
}
