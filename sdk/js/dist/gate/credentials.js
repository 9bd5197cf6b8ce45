// What a peer is called with, and how that is put on a request.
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
export const noCredential = (why) => new HoldbackError("no_credential", why);
/** Fixes the work's token as the one to revoke, having seen that it can be revoked on its own. */
export async function revocable(credentials) {
    const token = await bearer(credentials.token);
    if (token === undefined || !credentials.client) {
        throw new InvalidInput("to revoke the work's token, connect with `token` and `client`");
    }
    if (token === (await bearer(credentials.controlToken))) {
        throw new InvalidInput("the control token is the work's token, and would be revoked with it");
    }
    return { ...credentials, token, sentToken: token };
}
const formEncode = (text) => new URLSearchParams({ "": text }).toString().slice(1);
/** `init` with the named credential. It follows no redirect, which would carry that elsewhere. */
export async function authorized(credentials, credential, init) {
    const headers = new Headers(init.headers);
    const request = { ...init, headers, redirect: "manual" };
    if (credential === "none")
        return request;
    const work = credentials.sentToken ?? credentials.token;
    if (credential === "client") {
        const token = await bearer(work);
        const { client } = credentials;
        if (!client || !token)
            throw noCredential("no OAuth client for this supplier");
        const form = new URLSearchParams(init.body);
        form.set("token", token);
        if (client.secret === undefined) {
            form.set("client_id", client.id);
        }
        else {
            const pair = `${formEncode(client.id)}:${formEncode(client.secret)}`;
            headers.set("authorization", `Basic ${btoa(pair)}`);
        }
        return { ...request, body: form.toString() };
    }
    for (const [name, value] of Object.entries(credentials.headers ?? {}))
        headers.set(name, value);
    const token = await bearer(credential === "control" ? (credentials.controlToken ?? work) : work);
    if (token)
        headers.set("authorization", `Bearer ${token}`);
    return request;
}
