// Orders from supplier.js, changes its mind, and keeps the hold until the signed receipt.
//
//   TOKEN=secret node buyer.js http://127.0.0.1:8080

import { Gate } from "holdback";

const [url = "http://127.0.0.1:8080"] = process.argv.slice(2);
const token = process.env.TOKEN ?? "secret";

const gate = new Gate("holds.db", { delegator: "https://buyer.example" });
await gate.setBudget("q4", "50000.00 USD");
const acme = await gate.connect(url, { token });
void gate.run(); // the worker, which also resumes whatever a crash left open

try {
  const order = await acme.delegate("40 chairs", {
    skill: "procure",
    key: "req-812",
    hold: "1250.00 USD",
    budget: "q4",
  });
  const { obligation, held } = await order.revoke();
  console.log(`${obligation}: ${held} cents held`);

  const { reason, released } = await order.settled({ timeoutMs: 30_000 });
  console.log(`${reason}: ${released} cents released`);
} finally {
  await gate.close();
}
