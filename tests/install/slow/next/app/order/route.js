import { Gate } from "holdback";

export async function POST(request) {
  const { supplier, store } = await request.json();
  const gate = new Gate(store, { delegator: "https://buyer.example" });
  try {
    await gate.setBudget("q4", "50000.00 USD");
    const acme = await gate.connect(supplier, { token: process.env.TOKEN });
    void gate.run();
    const terms = { skill: "procure", hold: "1250.00 USD", budget: "q4" };
    const order = await acme.delegate("40 chairs", terms);
    const { held } = await order.revoke();
    const { released } = await order.settled({ timeoutMs: 30_000 });
    return Response.json({ held, released });
  } finally {
    await gate.close();
  }
}
