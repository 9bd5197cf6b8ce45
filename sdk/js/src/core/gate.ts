// The delegator's state machine. Load the state, call, save the step, and only then perform its
// actions. wit/gate.wit is the reference.

import type * as wit from "../../generated/interfaces/holdback-core-gate.js";
import {
  action,
  call,
  keysText,
  optionalNumber,
  optionalU64,
  text,
  time,
  u64,
} from "./component.js";
import { detailed } from "./detail.js";
import { InvalidInput } from "./errors.js";
import type { Action, AuditRecord, JsonObject, Keys, Options } from "./types.js";

export interface Terms {
  /** Minted if absent. */
  id?: string | undefined;
  protocol: string;
  endpoint: string;
  delegator: string;
  supplier: string;
  class: string;
  /** In minor units. */
  amount: number;
  currency: string;
  options?: Options | undefined;
}

export type TaskState =
  | "unsent"
  | "in_doubt"
  | "working"
  | "interrupted"
  | "completed"
  | "failed"
  | "canceled"
  | "rejected"
  | "gone";

export type Obligation =
  "open" | "revocation_pending_compensation" | "compensation_unconfirmed" | "escalated" | "closed";

export type Authority = "untracked" | "granted" | "revoking" | "denied";

/** A receipt; a read-back or a refusal; a lease that ran out; or a ruling. */
export type Basis = "signed" | "observed" | "assumed" | "ruled";

/** Amounts are in minor units, and `held + spent + writtenOff + released` is always `amount`. */
export interface View {
  id: string;
  protocol: string;
  delegator: string;
  supplier: string;
  task: TaskState;
  taskId?: string;
  obligation: Obligation;
  authority: Authority;
  /** Why it closed. */
  reason?: string;
  /** What the close rests on. */
  basis?: Basis;
  /** Later evidence contradicts the settlement. */
  disputed: boolean;
  currency: string;
  amount: number;
  held: number;
  spent: number;
  writtenOff: number;
  released: number;
  openedAt: number;
  lastError?: string;
  /** What it has cost in all, with any overrun, return or correction since the close. */
  total: number;
  /** What became of the latest request for approval. */
  approval?: "awaited" | "approved" | "denied" | "lapsed";
  /** Why a person should look at it. */
  needs: string[];
  actor?: string;
  labels: Record<string, string>;
  /** The supplier's own. */
  references: string[];
  detail: Detail;
}

export interface Detail extends JsonObject {
  endpoint: string;
  binding: string;
  class: string;
  cooperative: boolean;
  tenant?: string;
  context?: string;
  budget?: string;
  key?: string;
  basis?: Basis;
  approval?: { state: NonNullable<View["approval"]>; amount: number };
  last_entry?: number;
}

export interface Step {
  state: string;
  view: View;
  actions: Action[];
  records: AuditRecord[];
  /** What to add to the budget's totals. */
  budgetDelta: { held: number; spent: number; writtenOff: number };
  /** The peer's whole task or answer, as JSON, if this event carried a current one. */
  result?: string;
  /** When to call `advance`. */
  wakeAt?: number;
}

/** What came of an action. With no `status`, `body` says why, and must hold no credential. */
export interface Outcome {
  ticket: string;
  status?: number | undefined;
  body: string;
  /** The `WWW-Authenticate` header. */
  challenge?: string | undefined;
}

export interface Ruling {
  /** A person, or a reconciliation job. */
  by: string;
  verdict: "write_off" | "undone" | "keep";
  amount?: number | undefined;
  reason: string;
}

const terms = (given: Terms): wit.Terms => ({
  ...given,
  amount: u64("amount", given.amount),
  options: text(given.options),
});

function checked(outcome: Outcome): wit.Outcome {
  const { status = 0 } = outcome;
  if (status !== (status & 0xffff)) throw new InvalidInput(`${status} is not an HTTP status`);
  return outcome;
}

const view = (raw: wit.View): View => ({
  ...raw,
  task: raw.task.replaceAll("-", "_") as TaskState,
  obligation: raw.obligation.replaceAll("-", "_") as Obligation,
  amount: Number(raw.amount),
  held: Number(raw.held),
  spent: Number(raw.spent),
  writtenOff: Number(raw.writtenOff),
  released: Number(raw.released),
  openedAt: Number(raw.openedAt),
  ...detailed(raw.detail, Number(raw.spent + raw.writtenOff)),
});

const step = (raw: wit.Step): Step => ({
  ...raw,
  view: view(raw.view),
  actions: raw.actions.map(action),
  budgetDelta: {
    held: Number(raw.budgetDelta.held),
    spent: Number(raw.budgetDelta.spent),
    writtenOff: Number(raw.budgetDelta.writtenOff),
  },
  wakeAt: optionalNumber(raw.wakeAt),
});

/** Holds the amount. Nothing is sent until `submit`. */
export function open(given: Terms, now: number): Step {
  return step(call((c) => c.gate.open, terms(given), time(now)));
}

/** Whether the business key is free. False means that this is the holder's own call again. */
export function claim(holder: string | undefined, given: Terms): boolean {
  return call((c) => c.gate.claim, holder, terms(given));
}

/** Hands out `send`. Save the request with it. */
export function submit(state: string, now: number): Step {
  return step(call((c) => c.gate.submit, state, time(now)));
}

/** Hands out `answer`, for a task that has not ended and owes no undo. */
export function answer(state: string, now: number): Step {
  return step(call((c) => c.gate.answer, state, time(now)));
}

/** The `send` or `answer` that was just handed out, as a whole request that carries `message`. */
export function request(state: string, ticket: string, message: object): Action {
  return action(call((c) => c.gate.request, state, ticket, JSON.stringify(message)));
}

/** Hands out the actions that are due. */
export function advance(state: string, now: number): Step {
  return step(call((c) => c.gate.advance, state, time(now)));
}

/** Records what came of an action. */
export function reply(state: string, outcome: Outcome, now: number): Step {
  return step(call((c) => c.gate.reply, state, checked(outcome), time(now)));
}

/** As `reply`, and `options` can also say that a send did not start, or when to try again. */
export function report(state: string, outcome: Outcome, options: Options, now: number): Step {
  return step(call((c) => c.gate.report, state, checked(outcome), text(options), time(now)));
}

/** Records a stream or push message about the known task. */
export function observe(state: string, body: string, now: number): Step {
  return step(call((c) => c.gate.observe, state, body, time(now)));
}

/** Makes an undo owed. The hold stays. */
export function revoke(state: string, options: Options, now: number): Step {
  return step(call((c) => c.gate.revoke, state, text(options), time(now)));
}

/** Pays for a completed or gone task: all of the hold, or `amount` of it. */
export function accept(state: string, amount: number | undefined, now: number): Step {
  return step(call((c) => c.gate.accept, state, optionalU64("amount", amount), time(now)));
}

/** Takes a receipt or a ruling. */
export function present(state: string, jws: string, now: number): Step {
  return step(call((c) => c.gate.present, state, jws, time(now)));
}

/** Stops trusting the supplier: an undo is owed, and its receipts no longer count. */
export function revokeIdentity(state: string, options: Options, now: number): Step {
  return step(call((c) => c.gate.revokeIdentity, state, text(options), time(now)));
}

/** Replaces pinned keys. */
export function rekey(state: string, options: Options, now: number): Step {
  return step(call((c) => c.gate.rekey, state, text(options), time(now)));
}

/** Forgets the backoff, so that whatever is owed is due at once. */
export function retry(state: string, now: number): Step {
  return step(call((c) => c.gate.retry, state, time(now)));
}

export function inspect(state: string, now: number): View {
  return view(call((c) => c.gate.inspect, state, time(now)));
}

/** The settled view. Throws `CompensationUnconfirmedError` until there is one. */
export function release(state: string, now: number): View {
  return view(call((c) => c.gate.release, state, time(now)));
}

/** What would close the obligation, a sentence for each way. */
export function explain(state: string, now: number): string[] {
  return call((c) => c.gate.explain, state, time(now));
}

/** The signing input of a ruling, for the oversight `key`. Sign it, `seal` it and `present` it. */
export function draftRuling(state: string, ruling: Ruling, key: Keys, now: number): string {
  const lowered = { ...ruling, amount: optionalU64("amount", ruling.amount) };
  return call((c) => c.gate.draftRuling, state, lowered, keysText(key), time(now));
}
