/** @module Interface holdback:core/admission@0.1.0 **/
export function prepare(card: string): Agent;
export function check(prepared: string, grant: Grant, options: string, now: bigint): Decision;
export function admit(prepared: string, grant: Grant, options: string, now: bigint): Decision;
export function attenuate(prepared: string, grant: Grant, options: string, now: bigint): Array<string>;
export function mayInterrupt(prepared: string, grant: Grant, options: string, now: bigint): boolean;
export type Failure = import('./holdback-core-types.js').Failure;
export type Grant = GrantScopes | GrantToken;
export interface GrantScopes {
  tag: 'scopes',
  val: string,
}
export interface GrantToken {
  tag: 'token',
  val: string,
}
export interface Agent {
  prepared: string,
  terms?: string,
  detail: string,
}
export interface Decision {
  verdict: string,
  missing: Array<string>,
  detail: string,
}
