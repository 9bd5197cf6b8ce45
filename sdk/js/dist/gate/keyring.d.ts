import type { gate, HttpRequest } from "../core/index.js";
import { type Credentials, type CredentialSource, type Peer } from "./credentials.js";
/** A card names its own supplier, so the endpoint is part of the key: no card can borrow a token. */
export declare const peerKey: ({ supplier, endpoint }: Peer) => string;
export declare const peerOf: ({ id, supplier, protocol, detail }: gate.View) => Peer;
/** The credentials among a connection's options, if there are any. */
export declare function givenIn(options: Credentials): Credentials | undefined;
/** Those that sent the work; else those of the supplier's connection; else the callback's. */
export declare class Keyring {
    #private;
    private readonly source;
    constructor(source: CredentialSource | undefined);
    /** Given no credentials, it keeps those that the gate can already find. */
    connect(peer: Peer, given: Credentials | undefined): void;
    remember(id: string, credentials: Credentials): void;
    forget(id: string): void;
    ofPeer(peer: Peer): Promise<Credentials | undefined>;
    of(view: gate.View, credential: HttpRequest["credential"]): Promise<Credentials>;
}
