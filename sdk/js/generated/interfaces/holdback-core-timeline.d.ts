/** @module Interface holdback:core/timeline@0.1.0 **/
export function row(state: string): string;
export function metrics(rows: string, options: string): string;
export type Failure = import('./holdback-core-types.js').Failure;
