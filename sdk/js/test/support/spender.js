// Spends from a shared budget until it is refused, and prints how many holds it got.

import { BudgetExceeded, Gate } from "holdback";

const [store, url] = process.argv.slice(2);
const gate = new Gate(store, { delegator: "https://buyer.example" });
await gate.setBudget("q4", "100.00 USD");
const acme = await gate.connect(url, { token: "buyer.s3cret" });
const attempts = await Promise.allSettled(
  Array.from({ length: 10 }, () => acme.delegate("chairs", { hold: "10.00 USD", budget: "q4" })),
);
await gate.close();
for (const { reason } of attempts) if (reason && !(reason instanceof BudgetExceeded)) throw reason;
console.log(attempts.filter(({ value }) => value).length);
