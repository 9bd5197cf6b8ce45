/** @module Interface holdback:core/evidence@0.1.0 **/
export function publicKeys(keys: string): string;
export function seal(input: string, signature: string, key: string): string;
export function verify(jws: string, keys: string): string;
export function verifyTrail(state: string, lines: string): number;
export type Failure = import('./holdback-core-types.js').Failure;
