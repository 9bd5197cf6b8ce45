// What is JavaScript's own about money. tests/conformance has the stories that every SDK shares.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Changed, InvalidInput, SigningKey } from "holdback";
import { Books } from "./support/books.js";
import { HOLD, PATIENCE, startGate } from "./support/world.js";

const signer = await SigningKey.generate();

function guarded(t) {
  const [gate, books] = [startGate(t, { oversight: signer.publicJwk }), new Books()];
  const call = ({ item }, { key }) => books.place(item, key);
  const place = gate.effect("order", { supplier: "https://shop.example", call, ...books.steps });
  return { gate, place: (terms) => place({ item: "chairs" }, { ...HOLD, ...terms }) };
}

test("a misspelt option, or a number for money, is refused and changes nothing", async (t) => {
  const { gate, place } = guarded(t);
  const order = await place({ settle: "manual" });
  for (const attempt of [
    () => gate.setBudget("q4", "1 USD", { approval_over: "1 USD" }),
    () => gate.setBudget("q4", "1 USD", { perCall: 1 }),
    () => gate.setBudget("q4", "1 USD", { clear: ["percall"] }),
    () => gate.journal({ buget: "q4" }).next(),
    () => gate.delegations({ since: new Date("soon") }).next(),
    () => order.raiseTo(1400),
    () => order.accept("1400 USD", { ovre: true }),
    () => order.answer("yes", { hold: 1400 }),
    () => order.takeBack("no", { fee: "1 USD" }),
  ]) {
    await assert.rejects(attempt, InvalidInput, String(attempt));
  }
  assert.equal(await gate.budget("q4"), undefined);
  assert.equal((await order.refresh()).held, 125000);
});

test("a handle that has missed an entry corrects only once it has refreshed", async (t) => {
  const { gate, place } = guarded(t);
  const order = await place();
  await order.settled(PATIENCE);
  const ruling = { by: "ann", reason: "the invoice", signer };
  await (await gate.get(order.id)).correct("1200.00 USD", ruling);
  await assert.rejects(order.correct("1100.00 USD", ruling), Changed);
  await order.refresh();
  assert.equal((await order.correct("1100.00 USD", ruling)).total, 110000);

  const back = await order.takeBack("wrong colour");
  assert.equal((await back.settled(PATIENCE)).credited, 110000);
  assert.deepEqual([(await back.refresh()).basis, order.view.total], ["observed", 0]);
});

test("a budget has only the terms that are set", async (t) => {
  const { gate } = guarded(t);
  await gate.setBudget("q4", "10 USD", { perCall: "0 USD", parent: undefined });
  const totals = { limit: 1000, held: 0, spent: 0, writtenOff: 0, available: 1000 };
  assert.deepEqual(await gate.budget("q4"), { name: "q4", currency: "USD", ...totals, perCall: 0 });
});
