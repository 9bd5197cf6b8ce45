// Run by each runtime: sends once to each faulty peer, takes the work back, and prints the views.

import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { Gate, SigningKey } from "holdback";

const [directory, urls] = process.argv.slice(2);
const oversight = (await SigningKey.generate()).publicJwk;
const gate = new Gate(`${directory}/holds.db`, { delegator: "https://buyer.example", oversight });
// It is connected to no one, so it only records.
const clerk = new Gate(`${directory}/holds.db`, { delegator: "https://buyer.example" });

const report = {};
let peakBytes = 0;
for (const [name, url] of Object.entries(JSON.parse(urls))) {
  // This leaves a connection open for the send to use.
  await fetch(url).then((response) => response.text(), String);
  const peer = await gate.connect(url, { card: JSON.stringify({ name, url }) });
  const { id, view } = await peer.delegate("chairs", { hold: "1.00 USD" });
  peakBytes = Math.max(peakBytes, process.memoryUsage().rss);
  const order = await clerk.get(id);
  await order.revoke();
  // A send that did not start is made again at once, and may be in flight.
  while ((await order.refresh()).detail.send_limit) await sleep(25);
  report[name] = { ...order.view, lastError: view.lastError };
}
await Promise.all([gate.close(), clerk.close()]);
console.log(JSON.stringify({ ...report, peakBytes }));
