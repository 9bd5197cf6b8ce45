// One hold's life on jco's own bindings and WASI shim, with nothing of the SDK.

import { generateKeyPairSync, sign } from "node:crypto";
import { evidence, gate, money } from "./transpiled/holdback.js";

const { publicKey, privateKey } = generateKeyPairSync("ed25519");
const key = publicKey.export({ format: "jwk" });
const { minorUnits, currency } = money.parse("1250.00 USD");
const now = BigInt(Date.now());

// It is given no id, so the component draws one from its one import.
const terms = {
  protocol: "a2a",
  endpoint: "https://supplier.example",
  delegator: "https://buyer.example",
  supplier: "https://supplier.example",
  class: "procurement",
  amount: minorUnits,
  currency,
  options: JSON.stringify({ oversight_keys: { keys: [key] } }),
};
const sent = gate.submit(gate.open(terms, now).state, now);
const unanswered = gate.reply(sent.state, { ticket: "send", body: "reset" }, now);
const { state, view } = gate.revoke(unanswered.state, "", now);
console.log(`revoked: ${view.held} held`);

try {
  gate.release(state, now);
} catch (error) {
  console.log(`released too soon: ${error.payload.code}`);
}

const ruling = { by: "ops", verdict: "undone", reason: "read the books" };
const draft = gate.draftRuling(state, ruling, JSON.stringify(key), now);
const signature = sign(null, Buffer.from(draft), privateKey).toString("base64url");
const closed = gate.present(state, evidence.seal(draft, signature, JSON.stringify(key)), now);
console.log(`${closed.view.reason}: ${closed.view.released} released`);
