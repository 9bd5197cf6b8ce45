// Receipts, rulings and audit trails. Private keys stay with the host.

import { call, keysText } from "./component.js";
import type { JsonObject, Jwks, Keys } from "./types.js";

export interface Verified {
  type: string;
  kid: string;
  claims: JsonObject;
}

/** Drops private members, and gives a key with no `kid` its RFC 7638 thumbprint. */
export function publicKeys(keys: Keys): Jwks {
  return JSON.parse(call((c) => c.evidence.publicKeys, keysText(keys))) as Jwks;
}

/** Joins a signing input and its base64url signature into a compact JWS, having checked it. */
export function seal(input: string, signature: string, key: Keys): string {
  return call((c) => c.evidence.seal, input, signature, keysText(key));
}

/** Checks a receipt or ruling, apart from any delegation. */
export function verify(jws: string, keys: Keys): Verified {
  return JSON.parse(call((c) => c.evidence.verify, jws, keysText(keys))) as Verified;
}

/** Checks that `lines` are the whole audit trail of `state`, and gives their number. */
export function verifyTrail(state: string, lines: readonly string[]): number {
  return call((c) => c.evidence.verifyTrail, state, lines.join("\n"));
}
