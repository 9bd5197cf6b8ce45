// The example tool for the Vercel AI SDK, on its mock model.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { generateText, stepCountIs } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import express from "express";
import { Books, startOverseenGate } from "./support/books.js";
import { installed } from "./support/examples.js";
import { latch, listen, PATIENCE } from "./support/world.js";

/** A model that buys each item, a step for each, and then says that it has. */
function modelThatBuys(items) {
  const calls = items.map((item) => ({
    type: "tool-call",
    toolCallId: `call-${item}`,
    toolName: "buy",
    input: JSON.stringify({ item }),
  }));
  return new MockLanguageModelV3({
    async doGenerate({ abortSignal }) {
      abortSignal?.throwIfAborted();
      const call = calls.shift();
      return {
        content: [call ?? { type: "text", text: "Done." }],
        finishReason: { unified: call ? "tool-calls" : "stop" },
        usage: { inputTokens: {}, outputTokens: {} },
        warnings: [],
      };
    },
  });
}

/** `onOrder` runs between an order and its answer. */
async function startAgent(t, { onOrder, timeoutMs } = {}) {
  const books = new Books();
  const shop = express()
    .post("/orders", express.json(), async ({ body: { item, reference } }, response) => {
      if (item === "thrones") return response.sendStatus(409);
      const order = books.place(item, reference);
      await onOrder?.(response);
      response.json(order);
    })
    .get("/orders", ({ query }, response) => response.json(books.search(query.reference)))
    .get("/orders/:id", ({ params }, response) => response.json(books.get(params.id)))
    .post("/orders/:id/cancel", ({ params }, response) => response.json(books.cancel(params.id)));
  const example = await import(pathToFileURL(join(installed(t, "js"), "buying-tool.js")));
  const gate = startOverseenGate(t);
  await gate.setBudget("agent", "2000.00 USD");
  const place = example.guardedOrder(gate, (await listen(t, shop)).url);
  const tools = { buy: example.buyingTool(place, timeoutMs) };

  /** Gives what the model was told of each item. */
  async function buy(items, abortSignal) {
    const model = modelThatBuys(items);
    await generateText({ model, tools, abortSignal, prompt: "Buy.", stopWhen: stepCountIs(9) });
    const told = model.doGenerateCalls.at(-1).prompt.filter(({ role }) => role === "tool");
    return told.map(({ content }) => content[0].output.value);
  }
  return { gate, books, buy };
}

test("the model reads a refusal, an order and a spent budget as plain JSON", async (t) => {
  const { books, buy } = await startAgent(t);
  const [thrones, chairs, desks] = await buy(["thrones", "chairs", "desks"]);
  assert.deepEqual(thrones, { ordered: "no", why: "never_started" });
  assert.deepEqual(chairs, { ordered: "yes", order: books.orders[0] });
  assert.match(`${desks.ordered}: ${desks.why}`, /^no: .*budget/);
  assert.deepEqual(books.standing, ["chairs"]);
});

test("the model is told not to repeat an order whose answer was lost", async (t) => {
  const onOrder = (response) => response.socket.destroy();
  const { gate, buy } = await startAgent(t, { onOrder, timeoutMs: 1 });
  assert.equal((await buy(["chairs"]))[0].ordered, "unknown");
  assert.equal((await gate.budget("agent")).held, 125000);
});

test("stopping the run takes back the order in flight", async (t) => {
  const [stop, answer] = [new AbortController(), latch()];
  const { gate, books, buy } = await startAgent(t, { onOrder: () => (stop.abort(), answer) });
  await assert.rejects(buy(["chairs"], stop.signal), { name: "AbortError" });
  assert.deepEqual([books.standing, (await gate.budget("agent")).held], [["chairs"], 125000]);
  answer.open();
  const { reason, basis } = await (await gate.find("call-chairs")).settled(PATIENCE);
  assert.deepEqual([reason, basis, books.standing], ["compensated", "observed", []]);
  assert.equal((await gate.budget("agent")).available, 200000);
});
