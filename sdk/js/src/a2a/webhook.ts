// Push notifications. One could spend a hold by saying `completed`, so each proves its sender.

import { gate, InvalidInput, NotAllowed, TooLarge } from "../core/index.js";
import type { Book } from "../gate/book.js";
import { httpUrl, readBody } from "../http.js";
import { base64url, hex, sha256Hex, utf8 } from "../json.js";

export interface Webhook {
  url: string;
  /** Random, and the same in every process. Each delegation's token derives from it. */
  secret: string;
}

const SHORTEST_SECRET = 16;

/** The delegation that a token claims to be for. */
function claimedBy(token: string): string {
  const [encoded = ""] = token.split(".");
  try {
    const binary = atob(encoded.replaceAll("-", "+").replaceAll("_", "/"));
    return new TextDecoder().decode(Uint8Array.from(binary, (byte) => byte.charCodeAt(0)));
  } catch {
    return "";
  }
}

export class Inbox {
  readonly #url: string;
  readonly #secret: string;
  readonly #book: Book;

  constructor({ url, secret }: Webhook, book: Book) {
    if (secret.length < SHORTEST_SECRET) {
      throw new InvalidInput(`a webhook's secret needs at least ${SHORTEST_SECRET} characters`);
    }
    this.#url = httpUrl(url).href;
    this.#secret = secret;
    this.#book = book;
  }

  /** Where one delegation's notifications go, and their token, which every SDK derives alike. */
  async address(id: string): Promise<{ url: string; token: string }> {
    const hmac = { name: "HMAC", hash: "SHA-256" };
    const key = await crypto.subtle.importKey("raw", utf8(this.#secret), hmac, false, ["sign"]);
    const tag = hex(await crypto.subtle.sign(hmac, key, utf8(id)));
    const name = base64url(utf8(id));
    return { url: this.#url, token: `${name.padEnd(Math.ceil(name.length / 4) * 4, "=")}.${tag}` };
  }

  async receive(request: Request): Promise<Response> {
    return new Response(null, { status: await this.#status(request) });
  }

  async #status(request: Request): Promise<number> {
    const { headers } = request;
    // The official servers do not agree on the header's name.
    const given =
      headers.get("x-a2a-notification-token") ?? headers.get("a2a-notification-token") ?? "";
    const id = claimedBy(given);
    // Comparing hashes lets no timing tell how much of a token was right.
    if ((await sha256Hex(given)) !== (await sha256Hex((await this.address(id)).token))) return 401;
    try {
      const body = await readBody(request);
      await this.#book.apply(id, (state, now) => gate.observe(state, body, now));
      return 204;
    } catch (error) {
      // A notification may overtake the reply that names the task. The next poll makes up for it.
      if (error instanceof NotAllowed) return 204;
      if (error instanceof TooLarge) return 413;
      if (error instanceof InvalidInput) return 400;
      throw error;
    }
  }
}
