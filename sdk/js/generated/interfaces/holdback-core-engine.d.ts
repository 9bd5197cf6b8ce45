/** @module Interface holdback:core/engine@0.1.0 **/
export function run(request: string): string;
