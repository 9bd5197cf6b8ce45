// A host with no Gate and no database: it keeps the blob in a file of its own.
//
//   TOKEN=secret node host.js http://127.0.0.1:8080

import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { admission, gate } from "holdback/core";

const [url = "http://127.0.0.1:8080"] = process.argv.slice(2);
const authorization = `Bearer ${process.env.TOKEN ?? "secret"}`;

function save(step) {
  writeFileSync("order.tmp", step.state, { flush: true });
  renameSync("order.tmp", "order.blob"); // saved before any action is performed
  return step;
}
const apply = (event, ...args) =>
  save(event(readFileSync("order.blob", "utf8"), ...args, Date.now()));

async function perform(ticket, { url, method, headers, body, credential }) {
  if (credential !== "none") headers = [...headers, ["authorization", authorization]];
  const outcome = await fetch(url, { method, headers, body, redirect: "manual" })
    .then(async (response) => ({ status: response.status, body: await response.text() }))
    .catch((error) => ({ body: error.name }));
  apply(gate.reply, { ticket, ...outcome });
}

async function work() {
  for (let step = apply(gate.advance); step.wakeAt; step = apply(gate.advance)) {
    for (const { ticket, request } of step.actions) await perform(ticket, request);
    if (step.actions.length === 0) await sleep(step.wakeAt - Date.now());
  }
}

// The card gives the terms. The send is the one request that the host writes itself.
const card = await fetch(`${url}/.well-known/agent-card.json`);
const { protocol, endpoint, supplier, ...options } = admission.prepare(await card.text()).terms;
const hold = {
  delegator: "https://buyer.example",
  class: "procurement",
  amount: 125000,
  currency: "USD",
};
save(gate.open({ ...hold, protocol, endpoint, supplier, options }, Date.now()));

const [{ ticket, detail }] = apply(gate.submit).actions;
const message = { ...detail.message, role: "ROLE_USER", parts: [{ text: "40 chairs" }] };
const params = { message, configuration: { returnImmediately: true } };
await perform(ticket, {
  url: endpoint,
  method: "POST",
  headers: Object.entries({ ...detail.headers, "content-type": "application/json" }),
  body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "SendMessage", params }),
});

apply(gate.revoke, {});
await work();
const { reason, released } = gate.release(readFileSync("order.blob", "utf8"), Date.now());
console.log(`${reason}: ${released} cents released`);
