// Run by Deno and by Bun: the portable checks, then a buyer on SQLite against a real supplier.

import { writeFileSync } from "node:fs";
import process from "node:process";
import { Gate } from "holdback";
import { exercise } from "./portable.js";
import { scenarios } from "./scenarios.js";

const [directory, url] = process.argv.slice(2);
const gate = new Gate(`${directory}/holds.db`, { delegator: "https://buyer.example" });
const running = gate.run();
const acme = await gate.connect(url, { token: "buyer.s3cret" });
const order = await acme.delegate("chairs", { hold: "1250.00 USD" });
await order.revoke();
const { released } = await order.settled({ timeoutMs: 60_000 });
await Promise.all([gate.close(), running]);
writeFileSync(
  `${directory}/report.json`,
  JSON.stringify({ ...(await exercise(scenarios())), released }),
);
