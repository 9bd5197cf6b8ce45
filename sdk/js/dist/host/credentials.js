// Where credentials are kept: in memory only. The engine chooses among them, and reads them.
import { InvalidInput } from "../core/index.js";
/** What another process closes is never forgotten here, hence a bound. */
const MOST_SENDERS = 100_000;
const MEMBERS = {
    token: "token",
    control_token: "controlToken",
    sent_token: "sentToken",
    scopes: "scopes",
};
const peerKey = ({ supplier, endpoint }) => JSON.stringify([supplier, endpoint]);
async function textOf(secret) {
    const value = typeof secret === "function" ? await secret() : secret;
    if (typeof value === "string")
        return value;
    if (typeof value === "object" && value !== null)
        return JSON.stringify(value);
    throw new InvalidInput("a token is text, or a token response");
}
export class CredentialSources {
    #connections = new Map();
    #senders = new Map();
    #callback;
    constructor(callback) {
        this.#callback = callback;
    }
    connected(peer, { given }) {
        this.#connections.set(peerKey(peer), given ?? {});
    }
    sent(id, sentToken, { given, found }) {
        // A token that is to be revoked stays with its own client, even if the callback gave them.
        const credentials = sentToken === null ? (given ?? found) : { ...(found ?? given), sentToken };
        this.#senders.set(id, credentials ?? {});
        if (this.#senders.size > MOST_SENDERS)
            this.forget(this.#senders.keys().next().value);
    }
    forget(id) {
        this.#senders.delete(id);
    }
    async find(wanted, inUse) {
        for (const source of wanted.sources) {
            const found = await this.#from(source, wanted, inUse);
            if (!found)
                continue;
            inUse.found = found;
            const secrets = {};
            for (const name of wanted.secrets) {
                const secret = found[MEMBERS[name]];
                if (secret === undefined || secret === null)
                    continue;
                const renewable = typeof secret === "function";
                secrets[name] = { text: await textOf(secret), renewable };
                if (wanted.first_only)
                    break;
            }
            const client = found.client && { id: found.client.id, secret: found.client.secret };
            const headers = Object.entries(found.headers ?? {});
            return { credentials: { source, secrets, client, headers } };
        }
        return { credentials: null };
    }
    async #from(source, { peer }, { given }) {
        if (source === "given" || !peer)
            return given;
        if (source === "sender")
            return this.#senders.get(peer.delegation);
        if (source === "connection")
            return this.#connections.get(peerKey(peer));
        const { delegation, ...where } = peer;
        const found = await this.#callback?.(delegation ? { ...where, delegation } : where);
        return typeof found === "string" ? { token: found } : found || undefined;
    }
}
