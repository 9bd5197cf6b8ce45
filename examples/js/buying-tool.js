// A tool for the Vercel AI SDK that orders from a plain HTTP API. Stopping the run takes the order back.
//
//   generateText({ model, prompt, abortSignal, tools: { buy: buyingTool(guardedOrder(gate, url)) } })

import { tool } from "ai";
import { BudgetExceeded, CompensationUnconfirmedError, NotApplied } from "holdback";
import { z } from "zod";

export function guardedOrder(gate, url) {
  async function shop(method, path, signal, body) {
    const headers = { "content-type": "application/json" };
    const response = await fetch(url + path, {
      method,
      headers,
      body: JSON.stringify(body),
      signal,
    });
    if (response.status === 409) throw new NotApplied("out of stock");
    if (!response.ok) throw new Error(`the shop answered ${response.status}`);
    return response.json();
  }

  return gate.effect("order", {
    supplier: "https://shop.example",
    leaseMs: 120_000,
    call: (order, { key, signal }) => shop("POST", "/orders", signal, { ...order, reference: key }),
    find: (order, { key, signal }) => shop("GET", `/orders?reference=${key}`, signal),
    undo: ({ id }, { signal }) => shop("POST", `/orders/${id}/cancel`, signal),
    verify: async ({ id }, { signal }) => (await shop("GET", `/orders/${id}`, signal)).cancelled,
  });
}

export const buyingTool = (place, timeoutMs = 300_000) =>
  tool({
    description: "Orders an item, and says whether it was ordered.",
    inputSchema: z.object({ item: z.string() }),
    async execute({ item }, { toolCallId: key, abortSignal: signal }) {
      try {
        const terms = { hold: "1250.00 USD", budget: "agent", key, signal, revokeOnStop: true };
        const order = await place({ item }, terms);
        const { reason } = await order.settled({ signal, timeoutMs });
        if (reason !== "completed") return { ordered: "no", why: reason };
        return { ordered: "yes", order: (await order.result()).output };
      } catch (error) {
        if (error instanceof BudgetExceeded) return { ordered: "no", why: error.message };
        if (!(error instanceof CompensationUnconfirmedError)) throw error;
        return { ordered: "unknown", advice: "It is being looked for. Do not order again." };
      }
    },
  });
