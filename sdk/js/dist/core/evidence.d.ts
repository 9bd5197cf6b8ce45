import type { JsonObject, Jwks, Keys } from "./types.js";
export interface Verified {
    type: string;
    kid: string;
    claims: JsonObject;
}
/** Drops private members, and gives a key with no `kid` its RFC 7638 thumbprint. */
export declare function publicKeys(keys: Keys): Jwks;
/** Joins a signing input and its base64url signature into a compact JWS, having checked it. */
export declare function seal(input: string, signature: string, key: Keys): string;
/** Checks a receipt or ruling, apart from any delegation. */
export declare function verify(jws: string, keys: Keys): Verified;
/** Checks that `lines` are the whole audit trail of `state`, and gives their number. */
export declare function verifyTrail(state: string, lines: readonly string[]): number;
