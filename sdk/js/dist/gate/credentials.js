// Tokens live here, in memory, and reach nothing but a request.
import { HoldbackError, InvalidInput } from "../core/index.js";
/** Forgives what comes along when a token is pasted, or read from a file. */
export async function bearer(token) {
    if (token === undefined)
        return undefined;
    const text = (typeof token === "string" ? token : await token())
        .trim()
        .replace(/^bearer\s+/i, "");
    if (text.startsWith("{"))
        throw new InvalidInput("the token is JSON: pass its access_token alone");
    if (!/^[!-~]+$/.test(text)) {
        throw new InvalidInput("the token is empty, or has a character that a header cannot carry");
    }
    return text;
}
/** A card names its own supplier, so the endpoint is part of the key: no card can borrow a token. */
export const peerKey = ({ supplier, endpoint }) => JSON.stringify([supplier, endpoint]);
const formEncode = (text) => new URLSearchParams({ "": text }).toString().slice(1);
/** `init` with the named credential. It follows no redirect, which would carry that elsewhere. */
export async function authorized(credentials, credential, init) {
    const headers = new Headers(init.headers);
    const request = { ...init, headers, redirect: "manual" };
    if (credential === "none")
        return request;
    if (!credentials)
        throw new HoldbackError("no_credential", "no credential for this supplier");
    if (credential === "client") {
        const token = await bearer(credentials.token);
        const { client } = credentials;
        if (!client || !token)
            throw new HoldbackError("no_credential", "no OAuth client for this supplier");
        headers.set("authorization", `Basic ${btoa(`${formEncode(client.id)}:${formEncode(client.secret)}`)}`);
        const form = new URLSearchParams(init.body);
        form.set("token", token);
        return { ...request, body: form.toString() };
    }
    for (const [name, value] of Object.entries(credentials.headers ?? {}))
        headers.set(name, value);
    const control = credential === "control" ? credentials.controlToken : undefined;
    const token = await bearer(control ?? credentials.token);
    if (token)
        headers.set("authorization", `Bearer ${token}`);
    return request;
}
export class Keyring {
    #connected = new Map();
    /** Suppliers that were connected to with no credential. */
    #open = new Set();
    #pinned = new Map();
    #source;
    constructor(source) {
        this.#source = source;
    }
    /** Registers what `connect` was given. Given nothing, it keeps what the gate can already find. */
    connect(peer, { token, controlToken, headers, client }) {
        if ((token ?? controlToken ?? headers ?? client) !== undefined) {
            const own = { token, controlToken, headers, client };
            this.#connected.set(peerKey(peer), own);
            return async () => own;
        }
        this.#open.add(peerKey(peer));
        return async () => (await this.#find(peer)) ?? {};
    }
    /** Ties a delegation to the very token that was admitted. */
    pin(id, credentials) {
        this.#pinned.set(id, credentials);
    }
    unpin(id) {
        this.#pinned.delete(id);
    }
    async of({ id, supplier, detail, authority }) {
        const peer = { supplier, endpoint: detail.endpoint, delegation: id };
        // A token that is to be revoked is its delegation's alone: the connection's would be another's.
        return this.#pinned.get(id) ?? (authority === "untracked" ? this.#find(peer) : this.#ask(peer));
    }
    async #find(peer) {
        const key = peerKey(peer);
        return (this.#connected.get(key) ?? (await this.#ask(peer)) ?? (this.#open.has(key) ? {} : undefined));
    }
    async #ask(peer) {
        const found = await this.#source?.(peer);
        return typeof found === "string" ? { token: found } : found;
    }
}
