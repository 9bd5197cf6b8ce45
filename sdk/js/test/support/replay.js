// Replays a scenario on the low-level face. It uses nothing of any one runtime.

import { gate, HoldbackError } from "holdback/core";

const bodyOf = ({ body = "" }) => (typeof body === "string" ? body : JSON.stringify(body));

const EVENTS = {
  submit: (state, _, now) => gate.submit(state, now),
  advance: (state, _, now) => gate.advance(state, now),
  revoke: (state, _, now) => gate.revoke(state, {}, now),
  revoke_identity: (state, _, now) => gate.revokeIdentity(state, {}, now),
  release: (state, _, now) => ({ state, view: gate.release(state, now), actions: [] }),
  observe: (state, step, now) => gate.observe(state, bodyOf(step), now),
  present: (state, { jws }, now) => gate.present(state, jws, now),
  accept: (state, { amount }, now) => gate.accept(state, amount, now),
  rekey: (state, { supplier_keys }, now) => gate.rekey(state, { supplier_keys }, now),
  reply(state, step, now, tickets) {
    const { to, status, challenge } = step;
    const outcome = { ticket: tickets.get(to) ?? to, status, body: bodyOf(step), challenge };
    return gate.reply(state, outcome, now);
  },
};

function unmet({ due = [], not_due = [], ...fields }, seen) {
  const kinds = seen.actions ?? [];
  return [
    ...Object.entries({ error: undefined, ...fields })
      .filter(([name, value]) => seen[name] !== value)
      .map(([name, value]) => `${name} is ${seen[name]}, not ${value}`),
    ...due.filter((kind) => !kinds.includes(kind)).map((kind) => `${kind} is not due`),
    ...not_due.filter((kind) => kinds.includes(kind)).map((kind) => `${kind} is due`),
  ];
}

/** Gives the blob after opening and after each step, and the expectations that failed. */
export function replay({ start, terms, steps }) {
  const {
    id,
    protocol,
    endpoint,
    delegator,
    supplier,
    class: kind,
    amount,
    currency,
    ...options
  } = terms;
  const typed = { id, protocol, endpoint, delegator, supplier, class: kind, amount, currency };
  let { state } = gate.open({ ...typed, options }, start);
  const blobs = [state];
  const failures = [];
  const tickets = new Map();
  for (const step of steps) {
    let seen;
    try {
      const next = EVENTS[step.do](state, step, start + step.at, tickets);
      const { view, actions } = next;
      state = next.state;
      for (const action of actions) tickets.set(action.kind, action.ticket);
      seen = {
        ...view,
        reason: view.reason ?? null,
        written_off: view.writtenOff,
        actions: actions.map((action) => action.kind),
      };
    } catch (error) {
      if (!(error instanceof HoldbackError)) throw error;
      seen = { error: error.code };
    }
    if (step.expect)
      failures.push(...unmet(step.expect, seen).map((why) => `step ${blobs.length}: ${why}`));
    blobs.push(state);
  }
  return { blobs, failures };
}
