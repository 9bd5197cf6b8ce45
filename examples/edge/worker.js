// A buyer on Cloudflare Workers. One Durable Object keeps the holds, and its alarm does the work.
//
//   PUT    /orders/KEY  {"text": "40 chairs", "hold": "1250.00 USD"}
//   GET    /orders/KEY
//   DELETE /orders/KEY  revokes; the hold stays until the supplier's receipt
//
// To deploy it, set SUPPLIER_URL in wrangler.json, and run `npm install` and `npx wrangler deploy`.
// Then add two secrets with `npx wrangler secret put`: SUPPLIER_TOKEN, and API_TOKEN, which callers
// send as a bearer token.

import { DurableObject } from "cloudflare:workers";
import { Gate, HoldbackError } from "holdback";
import { DurableObjectStore } from "holdback/durable-object";

export class Holds extends DurableObject {
  #gate = new Gate(new DurableObjectStore(this.ctx.storage), {
    delegator: "https://buyer.example",
    credentials: () => this.env.SUPPLIER_TOKEN,
  });

  async alarm() {
    await this.#gate.runDue(); // polls, cancels and compensates, then sets the next alarm
  }

  async #order(key, { text, hold }) {
    await this.#gate.setBudget("q4", "50000.00 USD");
    // An open stream would keep the object awake, and billed, for as long as the task runs.
    const supplier = await this.#gate.connect(this.env.SUPPLIER_URL, { updates: "poll" });
    return supplier.delegate(text, { key, hold, budget: "q4" });
  }

  async fetch(request) {
    const key = /^\/orders\/([\w-]+)$/.exec(new URL(request.url).pathname)?.[1];
    try {
      if (key && request.method === "PUT") await this.#order(key, await request.json());
      const order = key && (await this.#gate.find(key));
      if (!order) return new Response("No such order", { status: 404 });
      if (request.method === "DELETE") await order.revoke();
      return Response.json(order.view);
    } catch (error) {
      if (!(error instanceof HoldbackError || error instanceof SyntaxError)) throw error;
      return Response.json({ code: error.code, message: error.message }, { status: 422 });
    }
  }
}

const digest = (text) => crypto.subtle.digest("SHA-256", new TextEncoder().encode(text));

export default {
  async fetch(request, env) {
    const given = await digest(request.headers.get("authorization") ?? "");
    const expected = await digest(`Bearer ${env.API_TOKEN}`);
    if (!env.API_TOKEN || !crypto.subtle.timingSafeEqual(given, expected)) {
      return new Response("Unauthorized", { status: 401 });
    }
    return env.HOLDS.getByName("buyer").fetch(request);
  },
};
