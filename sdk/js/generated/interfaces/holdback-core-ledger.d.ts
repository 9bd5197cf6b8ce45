/** @module Interface holdback:core/ledger@0.1.0 **/
export function mintId(): string;
export function advertise(home: Home, issuer: string, keys: string, options: string): string;
export function locate(message: Message): Address;
export function admit(state: string | undefined, home: Home, message: Message, now: bigint): Step;
export function begin(state: string, home: Home, intent: Intent, now: bigint): Step;
export function report(state: string, home: Home, ticket: string, committed: boolean, now: bigint): Step;
export function complete(state: string, home: Home, now: bigint): Step;
export function fence(state: string | undefined, home: Home, message: Message, now: bigint): Step;
export function advance(state: string, home: Home, issuer: string, key: string, now: bigint): Step;
export function reply(state: string, home: Home, outcome: Outcome, now: bigint): Step;
export function repair(state: string, home: Home, key: string, options: string, now: bigint): Step;
export function inspect(state: string, home: Home, now: bigint): View;
export function effects(state: string, now: bigint): Array<Effect>;
export type Failure = import('./holdback-core-types.js').Failure;
export type Action = import('./holdback-core-types.js').Action;
export type AuditRecord = import('./holdback-core-types.js').AuditRecord;
export interface Home {
  ledger: string,
  purgedThrough?: bigint,
}
export interface Message {
  delegator: string,
  envelope?: string,
  taskId?: string,
}
export interface Address {
  id: string,
  compensate: boolean,
}
export interface Intent {
  kind: string,
  name?: string,
  arguments: string,
  leaseMs: bigint,
  options: string,
}
export interface View {
  delegator: string,
  id: string,
  taskId?: string,
  phase: string,
  fenced: boolean,
  finished: boolean,
  attention: boolean,
  openedAt: bigint,
  answer?: string,
  lastError?: string,
  detail: string,
}
export interface Effect {
  key: string,
  kind: string,
  status: string,
  detail: string,
}
export interface Step {
  state: string,
  view: View,
  decision: string,
  actions: Array<Action>,
  records: Array<AuditRecord>,
  wakeAt?: bigint,
}
export interface Outcome {
  ticket: string,
  result: string,
  options: string,
}
