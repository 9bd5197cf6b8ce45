// What the gate and the ledger have in common. wit/ is the reference for every field.

export type Json = string | number | boolean | null | Json[] | JsonObject;

export interface JsonObject {
  [key: string]: Json | undefined;
}

/** The `options` of a call, under the WIT's own snake_case keys. An unknown key is an error. */
export type Options = Readonly<Record<string, unknown>>;

export interface Jwk {
  kty?: string | undefined;
  crv?: string | undefined;
  x?: string | undefined;
  y?: string | undefined;
  d?: string | undefined;
  alg?: string | undefined;
  use?: string | undefined;
  kid?: string | undefined;
}

export interface Jwks {
  keys: Jwk[];
}

/** One key or a set of keys, as an object or as JSON. */
export type Keys = Jwk | Jwks | string;

/** A whole request, less the credential. Send it once, and follow no redirect. */
export interface HttpRequest {
  method: string;
  url: string;
  headers: [string, string][];
  body?: string;
  /** What the host adds: `work`, `control`, `client` or `none`. */
  credential: string;
}

/** Something for the host to do, once it has saved the step that carries it. */
export interface Action {
  kind: string;
  /** Names this action when its outcome is fed back. */
  ticket: string;
  request?: HttpRequest;
  detail: JsonObject;
}

/** One link of the audit trail. */
export interface AuditRecord {
  seq: number;
  event: string;
  /** One line of JSON, to be stored byte for byte. */
  line: string;
}
