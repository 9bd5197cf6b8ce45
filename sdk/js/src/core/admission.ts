// Refuses work whose lifecycle the token cannot cover. wit/admission.wit lists the options.

import type * as wit from "../../generated/interfaces/holdback-core-admission.js";
import { call, object, text, time } from "./component.js";
import type { JsonObject, Options } from "./types.js";

/** Scopes separated by spaces; or a JWT, an introspection or token response, or an opaque token. */
export type Grant = { scopes: string } | { token: string };

export interface Agent {
  /** Opaque: what the other functions need of the card. */
  prepared: string;
  /** The gate's terms that follow from the card, if it has a JSON-RPC or REST interface. */
  terms?: JsonObject;
  detail: JsonObject;
}

export interface Decision {
  /** `covered`, `undeclared`, `advisory` or `refused`. */
  verdict: string;
  missing: string[];
  detail: JsonObject;
}

const lower = (grant: Grant): wit.Grant =>
  "scopes" in grant ? { tag: "scopes", val: grant.scopes } : { tag: "token", val: grant.token };

const decision = ({ verdict, missing, detail }: wit.Decision): Decision => ({
  verdict,
  missing,
  detail: object(detail),
});

/** Reads the JSON of an A2A agent card of any version. */
export function prepare(card: string): Agent {
  const { prepared, terms, detail } = call((c) => c.admission.prepare, card);
  return { prepared, terms: terms ? object(terms) : undefined, detail: object(detail) };
}

/** Judges a grant. A refusal is a verdict, not an error. */
export function check(prepared: string, grant: Grant, options: Options, now: number): Decision {
  return decision(call((c) => c.admission.check, prepared, lower(grant), text(options), time(now)));
}

/** As `check`, but a refusal throws `CapabilityScopeDivergence`. */
export function admit(prepared: string, grant: Grant, options: Options, now: number): Decision {
  return decision(call((c) => c.admission.admit, prepared, lower(grant), text(options), time(now)));
}

/** The smallest set of the grant's scopes that is safe to pass on. */
export function attenuate(prepared: string, grant: Grant, options: Options, now: number): string[] {
  return call((c) => c.admission.attenuate, prepared, lower(grant), text(options), time(now));
}

/** Whether a task's creator could read and answer `input-required`. */
export function mayInterrupt(
  prepared: string,
  grant: Grant,
  options: Options,
  now: number,
): boolean {
  return call((c) => c.admission.mayInterrupt, prepared, lower(grant), text(options), time(now));
}
