// The scope decision in Node.

import assert from "node:assert/strict";
import * as cedar from "@cedar-policy/cedar-wasm/nodejs";
import { admission, CapabilityScopeDivergence } from "holdback/core";
import { serve } from "./remote.js";

// It greets on the standard output, which is for answers.
const { log } = console;
console.log = () => {};
const biscuit = await import("@biscuit-auth/biscuit-wasm");
console.log = log;

/** @typedef {{ card: string, policy: string, required: string[] }} Job */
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

/** @type {Decider} */
function withBiscuit({ required }, scopes) {
  // One fact that holds a set is faster than one fact for each scope.
  const builder = new biscuit.BiscuitBuilder();
  builder.addCode(`scopes(${JSON.stringify(scopes)});`);
  const token = builder.build(new biscuit.KeyPair().getPrivateKey());
  const policy = biscuit.Policy.fromString(
    `allow if scopes($held), $held.contains(${JSON.stringify(required)})`,
  );
  // By default it gives up after a millisecond, which one pause of the machine exceeds.
  const limits = { max_time_micro: 10_000_000 };
  return () => {
    const authorizer = token.getAuthorizer();
    try {
      authorizer.addPolicy(policy);
      return authorizer.authorizeWithLimits(limits) === 0;
    } catch {
      return false;
    } finally {
      authorizer.free();
    }
  };
}

/** @type {Decider} */
function refusal({ card, required }, scopes) {
  const grant = { scopes: scopes.join(" ") };
  return () => {
    try {
      admission.admit(admission.prepare(card).prepared, grant, options, now);
      return false;
    } catch (error) {
      return error instanceof CapabilityScopeDivergence && `${error.missing}` === required.at(-1);
    }
  };
}

await serve((job) => {
  for (const decider of [withHoldback, withCedar, withBiscuit]) {
    assert(!decider(job, job.lacking)(), `${decider.name} admits a token that lacks a scope`);
  }
  return {
    check_js: withHoldback(job, job.held),
    check_cedar_wasm: withCedar(job, job.held),
    check_biscuit_wasm: withBiscuit(job, job.held),
    refusal_js: refusal(job, job.lacking),
  };
});
