// What a caller asks for, in the component's terms.

import { InvalidInput, money, type gate, type JsonObject } from "../core/index.js";
import { checkNames, type Names } from "../names.js";
import type { Credentials } from "./credentials.js";

/** A place that takes the token. Give one of the two ways to ask it. */
export interface Surface {
  name: string;
  /** RFC 7662. */
  introspectionEndpoint?: string;
  /** A harmless GET, which answers 2xx to a live token and 401 to a dead one. */
  probeUrl?: string;
  /** For how long it may go on trusting an earlier answer about the token. */
  cacheWindowMs?: number;
}

export interface Authority {
  /** RFC 7009. The credentials must have a `client`. */
  revocationEndpoint: string;
  /** Authority is `denied` once each has been seen to refuse the token. */
  surfaces: Surface[];
  /** The token's own end. */
  expiresAt?: Date | number;
  /** The longest wait between probes. */
  probeEveryMs?: number;
}

export interface Terms {
  /** The most that the work may cost, such as "1250.00 USD". */
  hold: string;
  skill?: string;
  /** Delegates with no skill named, although the token would not cover some skill. */
  anySkill?: boolean;
  /** A business key. The same call again returns the same delegation, and sends nothing. */
  key?: string;
  /** The name of the budget that the hold counts against. */
  budget?: string;
  /** The closed delegation that this one replaces under `key`. */
  supersedes?: string;
  /** Allows `supersedes` after a write-off, when the first order may still stand. */
  acceptDuplicate?: boolean;
  /** Minted by default, and never reused. */
  id?: string;
  /** What kind of work this is. The default is "procurement". */
  class?: string;
  exemption?: "read_only" | "shared_coordinator";
  /** With "manual", completed work stays held until `accept`. */
  settle?: "on_completion" | "manual";
  /** The most that the supplier may keep of undone work, such as "25.00 USD". */
  feeCap?: string;
  confirmWithinMs?: number;
  staleAfterMs?: number;
  /** Work that has not completed by then is revoked. */
  deadline?: Date | number;
  /** The wait before the first poll. */
  pollAfterMs?: number;
  /** The longest wait between polls. */
  pollEveryMs?: number;
  /** The A2A context to work in. */
  context?: string;
  /** Any label, for the timeline. */
  policyVersion?: string;
  /** Revokes the work's token once an undo is owed. The token must be this work's alone. */
  authority?: Authority;
  /** Once the hold is saved, this only ends the wait for the first answer: the call returns. */
  signal?: AbortSignal;
}

const SURFACE: Names<Surface> = {
  name: true,
  introspectionEndpoint: true,
  probeUrl: true,
  cacheWindowMs: true,
};

const AUTHORITY: Names<Authority> = {
  revocationEndpoint: true,
  surfaces: true,
  expiresAt: true,
  probeEveryMs: true,
};

const TERMS: Names<Terms> = {
  hold: true,
  skill: true,
  anySkill: true,
  key: true,
  budget: true,
  supersedes: true,
  acceptDuplicate: true,
  id: true,
  class: true,
  exemption: true,
  settle: true,
  feeCap: true,
  confirmWithinMs: true,
  staleAfterMs: true,
  deadline: true,
  pollAfterMs: true,
  pollEveryMs: true,
  context: true,
  policyVersion: true,
  authority: true,
  signal: true,
};

function checkTerms(terms: Terms): void {
  checkNames("the terms", terms, TERMS);
  if (!terms.authority) return;
  checkNames("the authority's members", terms.authority, AUTHORITY);
  for (const surface of terms.authority.surfaces)
    checkNames("a surface's members", surface, SURFACE);
}

export function minorUnits(
  what: string,
  text: string | undefined,
  currency: string,
): number | undefined {
  if (text === undefined) return undefined;
  const amount = money.parse(text);
  if (amount.currency !== currency) {
    throw new InvalidInput(`${what} is in ${amount.currency}, but the hold is in ${currency}`);
  }
  return amount.minorUnits;
}

function instant(what: string, time: Date | number | undefined): number | undefined {
  // JSON would turn NaN into null, and so into no time at all.
  if (Number.isNaN(time?.valueOf())) throw new InvalidInput(`${what} is not a valid date`);
  return time?.valueOf();
}

const authorityTerms = (authority: Authority, secondCredential: boolean): JsonObject => ({
  revocation_endpoint: authority.revocationEndpoint,
  expires_at: instant("expiresAt", authority.expiresAt),
  second_credential: secondCredential,
  surfaces: authority.surfaces.map((surface) => ({
    name: surface.name,
    introspection_endpoint: surface.introspectionEndpoint,
    probe_url: surface.probeUrl,
    cache_window: surface.cacheWindowMs,
  })),
  probe_every: authority.probeEveryMs,
});

/** The terms that come from the caller. */
export function agreedTerms(
  options: Terms,
  credentials: Credentials,
): Pick<gate.Terms, "id" | "class" | "amount" | "currency" | "options"> {
  checkTerms(options);
  const { minorUnits: amount, currency } = money.parse(options.hold);
  return {
    id: options.id,
    class: options.class ?? "procurement",
    amount,
    currency,
    options: {
      budget: options.budget,
      key: options.key,
      supersedes: options.supersedes,
      accept_duplicate: options.acceptDuplicate,
      exemption: options.exemption,
      settle: options.settle,
      fee_cap: minorUnits("feeCap", options.feeCap, currency),
      confirm_within: options.confirmWithinMs,
      stale_after: options.staleAfterMs,
      deadline: instant("the deadline", options.deadline),
      context: options.context,
      poll_after: options.pollAfterMs,
      poll_every: options.pollEveryMs,
      policy_version: options.policyVersion,
      authority:
        options.authority &&
        authorityTerms(options.authority, credentials.controlToken !== undefined),
    },
  };
}
