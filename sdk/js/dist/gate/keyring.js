// Whose credentials go to which peer. They are kept in memory only.
import { noCredential } from "./credentials.js";
/** What another process closes is never forgotten here, hence a bound. */
const MOST_SENDERS = 100_000;
/** A card names its own supplier, so the endpoint is part of the key: no card can borrow a token. */
export const peerKey = ({ supplier, endpoint }) => JSON.stringify([supplier, endpoint]);
export const peerOf = ({ id, supplier, protocol, detail }) => ({
    supplier,
    endpoint: detail.endpoint,
    protocol,
    delegation: id,
});
/** The credentials among a connection's options, if there are any. */
export function givenIn(options) {
    const { token, controlToken, headers, client } = options;
    const any = token ?? controlToken ?? headers ?? client;
    return any === undefined ? undefined : { token, controlToken, headers, client };
}
/** Those that sent the work; else those of the supplier's connection; else the callback's. */
export class Keyring {
    source;
    #connected = new Map();
    #senders = new Map();
    constructor(source) {
        this.source = source;
    }
    /** Given no credentials, it keeps those that the gate can already find. */
    connect(peer, given) {
        const key = peerKey(peer);
        this.#connected.set(key, given ?? this.#connected.get(key));
    }
    remember(id, credentials) {
        this.#senders.set(id, credentials);
        if (this.#senders.size > MOST_SENDERS)
            this.forget(this.#senders.keys().next().value);
    }
    forget(id) {
        this.#senders.delete(id);
    }
    async ofPeer(peer) {
        return this.#connected.get(peerKey(peer)) ?? (await this.#ask(peer));
    }
    async of(view, credential) {
        if (credential === "none")
            return {};
        const peer = peerOf(view);
        const tracked = view.authority !== "untracked";
        // A connection's token may be other work's, and revoked with it, so the callback comes first.
        const found = this.#senders.get(view.id) ??
            (await (tracked ? this.#ask(peer) : this.ofPeer(peer))) ??
            this.#ofConnection(peer);
        // Revoking any other token would show a denial while the work's own still lets calls in.
        if (tracked && credential !== "control" && found.sentToken === undefined) {
            throw noCredential("the work's token is not known here: give it as `sentToken`");
        }
        return found;
    }
    #ofConnection(peer) {
        const key = peerKey(peer);
        if (this.#connected.has(key))
            return this.#connected.get(key) ?? {};
        throw noCredential("no credential for this supplier: connect to it, or pass `credentials`");
    }
    async #ask(peer) {
        const found = await this.source?.(peer);
        return typeof found === "string" ? { token: found } : found || undefined;
    }
}
