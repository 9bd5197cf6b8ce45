// Push notifications. One could spend a hold by saying `completed`, so each proves its sender.
import { gate, InvalidInput, NotAllowed, TooLarge } from "../core/index.js";
import { httpUrl, readBody } from "../http.js";
import { base64url, sha256Hex, utf8 } from "../json.js";
export class PushInbox {
    #url;
    #secret;
    #book;
    constructor({ url, secret }, book) {
        this.#url = httpUrl(url);
        this.#secret = secret.trim();
        this.#book = book;
        if (this.#secret.length < 32)
            throw new InvalidInput("the push secret needs 32 characters or more");
    }
    /** Where the supplier of one delegation sends its notifications, and with what token. */
    async address(id) {
        const url = new URL(this.#url);
        url.searchParams.set("delegation", id);
        const hmac = { name: "HMAC", hash: "SHA-256" };
        const key = await crypto.subtle.importKey("raw", utf8(this.#secret), hmac, false, ["sign"]);
        return { url: url.href, token: base64url(await crypto.subtle.sign(hmac, key, utf8(id))) };
    }
    async receive(request) {
        return new Response(null, { status: await this.#status(request) });
    }
    async #status(request) {
        const id = new URL(request.url).searchParams.get("delegation") ?? "";
        const given = request.headers.get("x-a2a-notification-token") ?? "";
        // Comparing hashes lets no timing tell how much of a token was right.
        if ((await sha256Hex(given)) !== (await sha256Hex((await this.address(id)).token)))
            return 401;
        try {
            const body = await readBody(request);
            await this.#book.apply(id, (state, now) => gate.observe(state, body, now));
            return 204;
        }
        catch (error) {
            // A notification may overtake the reply that names the task. The next poll makes up for it.
            if (error instanceof NotAllowed)
                return 202;
            if (error instanceof TooLarge)
                return 413;
            if (error instanceof InvalidInput)
                return 400;
            throw error;
        }
    }
}
