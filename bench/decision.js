// The scope decision in Node.

import assert from "node:assert/strict";
import * as cedar from "@cedar-policy/cedar-wasm/nodejs";
import { admission } from "holdback/core";
import { serve } from "./remote.js";

/** @typedef {{ card: string, policy: string }} Job */
/** @typedef {(job: Job, scopes: string[]) => () => boolean} Decider */

const options = { skill: "procure" };
const now = Date.now();

/** @type {Decider} */
function withHoldback({ card }, scopes) {
  const { prepared } = admission.prepare(card);
  const grant = { scopes: scopes.join(" ") };
  return () => admission.check(prepared, grant, options, now).verdict === "covered";
}

/** @type {Decider} */
function withCedar({ policy }, scopes) {
  cedar.preparsePolicySet("card", { staticPolicies: policy });
  const request = {
    principal: { type: "Agent", id: "buyer" },
    action: { type: "Action", id: "procure" },
    resource: { type: "Agent", id: "supplier" },
    context: { scopes },
    preparsedPolicySetId: "card",
    entities: [],
  };
  return () => cedar.statefulIsAuthorized(request).response.decision === "allow";
}

await serve((job) => {
  for (const decider of [withHoldback, withCedar]) {
    assert(!decider(job, job.lacking)(), `${decider.name} admits a token that lacks a scope`);
  }
  return {
    holdback: withHoldback(job, job.held),
    cedar: withCedar(job, job.held),
  };
});
