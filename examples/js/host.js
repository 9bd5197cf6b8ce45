// A host with no Gate and no database: it keeps the blob in a file of its own.
//
//   TOKEN=secret node host.js http://127.0.0.1:8080
//
// It takes its order back at once. With KEEP=1 it waits for the work, and pays.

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

async function perform({ ticket, request: { url, method, headers, body, credential } }) {
  if (credential !== "none") headers = [...headers, ["authorization", authorization]];
  const signal = AbortSignal.timeout(30_000);
  const outcome = await fetch(url, { method, headers, body, signal, redirect: "manual" })
    .then(async (response) => ({ status: response.status, body: await response.text() }))
    .catch((error) => ({ body: error.name }));
  apply(gate.report, { ticket, ...outcome }, {});
}

const message = { parts: [{ text: "40 chairs" }] };
const send = () => perform(gate.request(apply(gate.submit).state, "send", message));

async function work() {
  for (let step = apply(gate.advance); step.wakeAt; step = apply(gate.advance)) {
    // `resend` has no request of its own: it asks for the send again.
    for (const action of step.actions) await (action.kind === "resend" ? send() : perform(action));
    if (step.actions.length === 0) await sleep(step.wakeAt - Date.now());
  }
}

// The card gives the terms.
const card = await fetch(`${url}/.well-known/agent-card.json`);
const { protocol, endpoint, supplier, ...options } = admission.prepare(await card.text()).terms;
const hold = {
  delegator: "https://buyer.example",
  class: "procurement",
  amount: 125000,
  currency: "USD",
};
save(gate.open({ ...hold, protocol, endpoint, supplier, options }, Date.now()));

await send();
if (!process.env.KEEP) apply(gate.revoke, {});
await work();
const { reason, released } = gate.release(readFileSync("order.blob", "utf8"), Date.now());
console.log(`${reason}: ${released} cents released`);
