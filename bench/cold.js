// Prints the seconds from importing a library to its first decision.

import assert from "node:assert/strict";
import { createRequire } from "node:module";

const { card, policy, held } = JSON.parse(process.argv[3]);

async function withHoldback() {
  const { admission } = await import("holdback/core");
  const { prepared } = admission.prepare(card);
  const grant = { scopes: held.join(" ") };
  return admission.check(prepared, grant, { skill: "procure" }, Date.now()).verdict === "covered";
}

function withCedar() {
  // It is a CommonJS module, which `import` would first scan for its exports.
  const cedar = createRequire(import.meta.url)("@cedar-policy/cedar-wasm/nodejs");
  const { response } = cedar.isAuthorized({
    principal: { type: "Agent", id: "buyer" },
    action: { type: "Action", id: "procure" },
    resource: { type: "Agent", id: "supplier" },
    context: { scopes: held },
    policies: { staticPolicies: policy },
    entities: [],
  });
  return response.decision === "allow";
}

const start = performance.now();
assert(await (process.argv[2] === "holdback" ? withHoldback() : withCedar()));
const seconds = (performance.now() - start) / 1000;
console.log(seconds);
