/** @module Interface holdback:core/money@0.1.0 **/
export function parse(text: string): Amount;
export function format(amount: Amount): string;
export type Failure = import('./holdback-core-types.js').Failure;
export interface Amount {
  minorUnits: bigint,
  currency: string,
}
