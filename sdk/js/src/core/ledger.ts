// The supplier's state machine, called in the gate's order. wit/ledger.wit is the reference.

import type * as wit from "../../generated/interfaces/holdback-core-ledger.js";
import {
  action,
  call,
  keysText,
  object,
  optionalNumber,
  optionalU64,
  text,
  time,
  u64,
} from "./component.js";
import type { Action, AuditRecord, JsonObject, Keys, Options } from "./types.js";

/** The store that a state lives in. */
export interface Home {
  ledger: string;
  purgedThrough?: number | undefined;
}

export interface Message {
  /** Whom the authenticated caller speaks for. */
  delegator: string;
  /** The extension's value, as JSON. Leave it out if the message itself names a task. */
  envelope?: string | undefined;
  taskId?: string | undefined;
}

export interface Address {
  id: string;
  /** Call `fence`, not `admit`. */
  compensate: boolean;
}

export interface Intent {
  kind: string;
  name?: string | undefined;
  /** Any text that is equal for equal arguments. */
  arguments: string;
  leaseMs: number;
  options?: Options | undefined;
}

export interface View {
  delegator: string;
  id: string;
  taskId?: string;
  /** `open`, `completed`, `undoing` or `receipted`. */
  phase: string;
  fenced: boolean;
  finished: boolean;
  attention: boolean;
  openedAt: number;
  /** Once fenced, the extension's value for any answer. */
  answer?: JsonObject;
  lastError?: string;
  detail: JsonObject;
}

export interface Effect {
  key: string;
  kind: string;
  status: string;
  detail: JsonObject;
}

export interface Step {
  state: string;
  view: View;
  decision: string;
  actions: Action[];
  records: AuditRecord[];
  wakeAt?: number;
}

export interface Outcome {
  ticket: string;
  result: "done" | "failed" | "not_yet" | "irreversible";
  options?: Options | undefined;
}

const home = (at: Home): wit.Home => ({
  ledger: at.ledger,
  purgedThrough: optionalU64("purgedThrough", at.purgedThrough),
});

const view = (raw: wit.View): View => ({
  ...raw,
  openedAt: Number(raw.openedAt),
  answer: raw.answer ? object(raw.answer) : undefined,
  detail: object(raw.detail),
});

const step = (raw: wit.Step): Step => ({
  ...raw,
  view: view(raw.view),
  actions: raw.actions.map(action),
  wakeAt: optionalNumber(raw.wakeAt),
});

/** A fresh id for a store. */
export function mintId(): string {
  return call((c) => c.ledger.mintId);
}

/** The A2A extension entry for the supplier's card. */
export function advertise(at: Home, issuer: string, keys: Keys, options: Options): JsonObject {
  return object(call((c) => c.ledger.advertise, home(at), issuer, keysText(keys), text(options)));
}

/** Where a message's state is stored, under its delegator. */
export function locate(message: Message): Address {
  return call((c) => c.ledger.locate, message);
}

/** Takes work, or an answer to it. Decides `start`, `resume`, `repeat` or `reject`. */
export function admit(state: string | undefined, at: Home, message: Message, now: number): Step {
  return step(call((c) => c.ledger.admit, state, home(at), message, time(now)));
}

/** Saves an intent. Decides `attempt` or `replay`, or throws `Fenced`. */
export function begin(state: string, at: Home, intent: Intent, now: number): Step {
  const lowered = {
    ...intent,
    leaseMs: u64("leaseMs", intent.leaseMs),
    options: text(intent.options),
  };
  return step(call((c) => c.ledger.begin, state, home(at), lowered, time(now)));
}

/** Reports an attempt as committed, or as definitely refused. */
export function report(
  state: string,
  at: Home,
  ticket: string,
  committed: boolean,
  now: number,
): Step {
  return step(call((c) => c.ledger.report, state, home(at), ticket, committed, time(now)));
}

/** Asks to complete the task. Decides `complete` or `not_yet`, or throws `Fenced`. */
export function complete(state: string, at: Home, now: number): Step {
  return step(call((c) => c.ledger.complete, state, home(at), time(now)));
}

/** Takes a cancel, or a request for compensation. Decides `fenced` or `too_late`. */
export function fence(state: string | undefined, at: Home, message: Message, now: number): Step {
  return step(call((c) => c.ledger.fence, state, home(at), message, time(now)));
}

/** Hands out the actions that are due. `key` is the public JWK of the signer. */
export function advance(state: string, at: Home, issuer: string, key: Keys, now: number): Step {
  return step(call((c) => c.ledger.advance, state, home(at), issuer, keysText(key), time(now)));
}

export function reply(state: string, at: Home, outcome: Outcome, now: number): Step {
  const lowered = { ...outcome, options: text(outcome.options) };
  return step(call((c) => c.ledger.reply, state, home(at), lowered, time(now)));
}

/** Records that someone undid an effect by hand. */
export function repair(state: string, at: Home, key: string, options: Options, now: number): Step {
  return step(call((c) => c.ledger.repair, state, home(at), key, text(options), time(now)));
}

export function inspect(state: string, at: Home, now: number): View {
  return view(call((c) => c.ledger.inspect, state, home(at), time(now)));
}

export function effects(state: string, now: number): Effect[] {
  const list = call((c) => c.ledger.effects, state, time(now));
  return list.map((effect) => ({ ...effect, detail: object(effect.detail) }));
}
