/** @module Interface holdback:core/gate@0.1.0 **/
export function open(terms: Terms, now: bigint): Step;
export function claim(holder: string | undefined, terms: Terms): boolean;
export function submit(state: string, now: bigint): Step;
export function answer(state: string, now: bigint): Step;
export function advance(state: string, now: bigint): Step;
export function request(state: string, ticket: string, message: string): Action;
export function report(state: string, outcome: Outcome, options: string, now: bigint): Step;
export function reply(state: string, outcome: Outcome, now: bigint): Step;
export function observe(state: string, body: string, now: bigint): Step;
export function revoke(state: string, options: string, now: bigint): Step;
export function accept(state: string, amount: bigint | undefined, now: bigint): Step;
export function present(state: string, jws: string, now: bigint): Step;
export function revokeIdentity(state: string, options: string, now: bigint): Step;
export function rekey(state: string, options: string, now: bigint): Step;
export function retry(state: string, now: bigint): Step;
export function inspect(state: string, now: bigint): View;
export function release(state: string, now: bigint): View;
export function explain(state: string, now: bigint): Array<string>;
export function draftRuling(state: string, ruling: Ruling, key: string, now: bigint): string;
export type Failure = import('./holdback-core-types.js').Failure;
export type Action = import('./holdback-core-types.js').Action;
export type AuditRecord = import('./holdback-core-types.js').AuditRecord;
export interface Terms {
  id?: string,
  protocol: string,
  endpoint: string,
  delegator: string,
  supplier: string,
  'class': string,
  amount: bigint,
  currency: string,
  options: string,
}
/**
 * # Variants
 * 
 * ## `"unsent"`
 * 
 * ## `"in-doubt"`
 * 
 * ## `"working"`
 * 
 * ## `"interrupted"`
 * 
 * ## `"completed"`
 * 
 * ## `"failed"`
 * 
 * ## `"canceled"`
 * 
 * ## `"rejected"`
 * 
 * ## `"gone"`
 */
export type TaskState = 'unsent' | 'in-doubt' | 'working' | 'interrupted' | 'completed' | 'failed' | 'canceled' | 'rejected' | 'gone';
/**
 * # Variants
 * 
 * ## `"open"`
 * 
 * ## `"revocation-pending-compensation"`
 * 
 * ## `"compensation-unconfirmed"`
 * 
 * ## `"escalated"`
 * 
 * ## `"closed"`
 */
export type Obligation = 'open' | 'revocation-pending-compensation' | 'compensation-unconfirmed' | 'escalated' | 'closed';
/**
 * # Variants
 * 
 * ## `"untracked"`
 * 
 * ## `"granted"`
 * 
 * ## `"revoking"`
 * 
 * ## `"denied"`
 */
export type Authority = 'untracked' | 'granted' | 'revoking' | 'denied';
export interface View {
  id: string,
  protocol: string,
  delegator: string,
  supplier: string,
  task: TaskState,
  taskId?: string,
  obligation: Obligation,
  authority: Authority,
  reason?: string,
  disputed: boolean,
  currency: string,
  amount: bigint,
  held: bigint,
  spent: bigint,
  writtenOff: bigint,
  released: bigint,
  openedAt: bigint,
  lastError?: string,
  detail: string,
}
export interface BudgetDelta {
  held: bigint,
  spent: bigint,
  writtenOff: bigint,
}
export interface Step {
  state: string,
  view: View,
  actions: Array<Action>,
  records: Array<AuditRecord>,
  budgetDelta: BudgetDelta,
  result?: string,
  wakeAt?: bigint,
}
export interface Outcome {
  ticket: string,
  status?: number,
  body: string,
  challenge?: string,
}
export interface Ruling {
  by: string,
  verdict: string,
  amount?: bigint,
  reason: string,
}
