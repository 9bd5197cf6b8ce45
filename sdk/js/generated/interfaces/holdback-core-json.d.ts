/** @module Interface holdback:core/json@0.1.0 **/
export function call(request: string): string;
export function inputLimit(): number;
