// Tokens live here, in memory, and reach nothing but a request.
import { HoldbackError, InvalidInput } from "../core/index.js";
/** Forgives what comes along when a token is pasted, or read from a file. */
export async function bearer(token) {
    if (token === undefined)
        return undefined;
    const text = (typeof token === "string" ? token : await token())
        .trim()
        .replace(/^bearer\s+/i, "");
    if (!/^[!-~]+$/.test(text)) {
        throw new InvalidInput("the token is empty, or has a character that a header cannot carry");
    }
    return text;
}
export async function grantOf(token, scopes) {
    const text = await bearer(token);
    return scopes !== undefined || text === undefined ? { scopes: scopes ?? "" } : { token: text };
}
/** A card names its own supplier, so the endpoint is part of the key: no card can borrow a token. */
export const peerKey = ({ supplier, endpoint }) => JSON.stringify([supplier, endpoint]);
const formEncode = (text) => new URLSearchParams({ "": text }).toString().slice(1);
export class Keyring {
    #connected = new Map();
    #source;
    constructor(source) {
        this.#source = source;
    }
    /** Connecting with no credentials of one's own leaves those that the gate can already find. */
    async connect(peer, { token, controlToken, headers, client }) {
        if ((token ?? controlToken ?? headers ?? client) === undefined && (await this.find(peer)))
            return;
        this.#connected.set(peerKey(peer), { token, controlToken, headers, client });
    }
    async find(peer) {
        const found = this.#connected.get(peerKey(peer)) ?? (await this.#source?.(peer));
        return typeof found === "string" ? { token: found } : found;
    }
    /** The headers and body of `request`, with the credential that it names. */
    async authorize(peer, request) {
        const headers = new Headers(request.headers);
        if (request.credential === "none")
            return { headers, body: request.body };
        const credentials = await this.find(peer);
        if (!credentials)
            throw new HoldbackError("no_credential", "no credential for this supplier");
        if (request.credential === "client") {
            const token = await bearer(credentials.token);
            const { client } = credentials;
            if (!client || !token)
                throw new HoldbackError("no_credential", "no OAuth client for this supplier");
            headers.set("authorization", `Basic ${btoa(`${formEncode(client.id)}:${formEncode(client.secret)}`)}`);
            const form = new URLSearchParams(request.body);
            form.set("token", token);
            return { headers, body: form.toString() };
        }
        for (const [name, value] of Object.entries(credentials.headers ?? {}))
            headers.set(name, value);
        const control = request.credential === "control" ? credentials.controlToken : undefined;
        const token = await bearer(control ?? credentials.token);
        if (token)
            headers.set("authorization", `Bearer ${token}`);
        return { headers, body: request.body };
    }
}
