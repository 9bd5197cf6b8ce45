// Receipts, rulings and audit trails. Private keys stay with the host.
import { call, keysText } from "./component.js";
/** Drops private members, and gives a key with no `kid` its RFC 7638 thumbprint. */
export function publicKeys(keys) {
    return JSON.parse(call((c) => c.evidence.publicKeys, keysText(keys)));
}
/** Joins a signing input and its base64url signature into a compact JWS, having checked it. */
export function seal(input, signature, key) {
    return call((c) => c.evidence.seal, input, signature, keysText(key));
}
/** Checks a receipt or ruling, apart from any delegation. */
export function verify(jws, keys) {
    return JSON.parse(call((c) => c.evidence.verify, jws, keysText(keys)));
}
/** Checks that `lines` are the whole audit trail of `state`, and gives their number. */
export function verifyTrail(state, lines) {
    return call((c) => c.evidence.verifyTrail, state, lines.join("\n"));
}
