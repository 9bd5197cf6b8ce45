// The supplier's state machine, called in the gate's order. wit/ledger.wit is the reference.
import { actions, call, keysText, object, optionalNumber, optionalU64, text, time, u64, } from "./component.js";
const home = (at) => ({
    ledger: at.ledger,
    purgedThrough: optionalU64("purgedThrough", at.purgedThrough),
});
const view = (raw) => ({
    ...raw,
    openedAt: Number(raw.openedAt),
    answer: raw.answer ? object(raw.answer) : undefined,
    detail: object(raw.detail),
});
const step = (raw) => ({
    ...raw,
    view: view(raw.view),
    actions: actions(raw.actions),
    wakeAt: optionalNumber(raw.wakeAt),
});
/** A fresh id for a store. */
export function mintId() {
    return call((c) => c.ledger.mintId);
}
/** The A2A extension entry for the supplier's card. */
export function advertise(at, issuer, keys, options) {
    return object(call((c) => c.ledger.advertise, home(at), issuer, keysText(keys), text(options)));
}
/** Where a message's state is stored, under its delegator. */
export function locate(message) {
    return call((c) => c.ledger.locate, message);
}
/** Takes work, or an answer to it. Decides `start`, `resume`, `repeat` or `reject`. */
export function admit(state, at, message, now) {
    return step(call((c) => c.ledger.admit, state, home(at), message, time(now)));
}
/** Saves an intent. Decides `attempt` or `replay`, or throws `Fenced`. */
export function begin(state, at, intent, now) {
    const lowered = {
        ...intent,
        leaseMs: u64("leaseMs", intent.leaseMs),
        options: text(intent.options),
    };
    return step(call((c) => c.ledger.begin, state, home(at), lowered, time(now)));
}
/** Reports an attempt as committed, or as definitely refused. */
export function report(state, at, ticket, committed, now) {
    return step(call((c) => c.ledger.report, state, home(at), ticket, committed, time(now)));
}
/** Asks to complete the task. Decides `complete` or `not_yet`, or throws `Fenced`. */
export function complete(state, at, now) {
    return step(call((c) => c.ledger.complete, state, home(at), time(now)));
}
/** Takes a cancel, or a request for compensation. Decides `fenced` or `too_late`. */
export function fence(state, at, message, now) {
    return step(call((c) => c.ledger.fence, state, home(at), message, time(now)));
}
/** Hands out the actions that are due. `key` is the public JWK of the signer. */
export function advance(state, at, issuer, key, now) {
    return step(call((c) => c.ledger.advance, state, home(at), issuer, keysText(key), time(now)));
}
export function reply(state, at, outcome, now) {
    const lowered = { ...outcome, options: text(outcome.options) };
    return step(call((c) => c.ledger.reply, state, home(at), lowered, time(now)));
}
/** Records that someone undid an effect by hand. */
export function repair(state, at, key, options, now) {
    return step(call((c) => c.ledger.repair, state, home(at), key, text(options), time(now)));
}
export function inspect(state, at, now) {
    return view(call((c) => c.ledger.inspect, state, home(at), time(now)));
}
export function effects(state, now) {
    const list = call((c) => c.ledger.effects, state, time(now));
    return list.map((effect) => ({ ...effect, detail: object(effect.detail) }));
}
