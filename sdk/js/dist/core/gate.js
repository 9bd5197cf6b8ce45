// The delegator's state machine. Load the state, call, save the step, and only then perform its
// actions. wit/gate.wit is the reference.
import { actions, call, keysText, object, optionalNumber, optionalU64, text, time, u64, } from "./component.js";
import { InvalidInput } from "./errors.js";
const terms = (given) => ({
    ...given,
    amount: u64("amount", given.amount),
    options: text(given.options),
});
const view = (raw) => ({
    ...raw,
    task: raw.task.replaceAll("-", "_"),
    obligation: raw.obligation.replaceAll("-", "_"),
    amount: Number(raw.amount),
    held: Number(raw.held),
    spent: Number(raw.spent),
    writtenOff: Number(raw.writtenOff),
    released: Number(raw.released),
    openedAt: Number(raw.openedAt),
    detail: object(raw.detail),
});
const step = (raw) => ({
    ...raw,
    view: view(raw.view),
    actions: actions(raw.actions),
    budgetDelta: {
        held: Number(raw.budgetDelta.held),
        spent: Number(raw.budgetDelta.spent),
        writtenOff: Number(raw.budgetDelta.writtenOff),
    },
    wakeAt: optionalNumber(raw.wakeAt),
});
/** Holds the amount. Nothing is sent until `submit`. */
export function open(given, now) {
    return step(call((c) => c.gate.open, terms(given), time(now)));
}
/** Whether the business key is free. False means that this is the holder's own call again. */
export function claim(holder, given) {
    return call((c) => c.gate.claim, holder, terms(given));
}
/** Hands out `send`. Save the request with it. */
export function submit(state, now) {
    return step(call((c) => c.gate.submit, state, time(now)));
}
/** Hands out `answer`, for a task that has not ended and owes no undo. */
export function answer(state, now) {
    return step(call((c) => c.gate.answer, state, time(now)));
}
/** Hands out the actions that are due. */
export function advance(state, now) {
    return step(call((c) => c.gate.advance, state, time(now)));
}
/** Records what came of an action. */
export function reply(state, outcome, now) {
    const { status = 0 } = outcome;
    if (status !== (status & 0xffff))
        throw new InvalidInput(`${status} is not an HTTP status`);
    return step(call((c) => c.gate.reply, state, outcome, time(now)));
}
/** Records a stream or push message about the known task. */
export function observe(state, body, now) {
    return step(call((c) => c.gate.observe, state, body, time(now)));
}
/** Makes an undo owed. The hold stays. */
export function revoke(state, options, now) {
    return step(call((c) => c.gate.revoke, state, text(options), time(now)));
}
/** Pays for a completed or gone task: all of the hold, or `amount` of it. */
export function accept(state, amount, now) {
    return step(call((c) => c.gate.accept, state, optionalU64("amount", amount), time(now)));
}
/** Takes a receipt or a ruling. */
export function present(state, jws, now) {
    return step(call((c) => c.gate.present, state, jws, time(now)));
}
/** Stops trusting the supplier: an undo is owed, and its receipts no longer count. */
export function revokeIdentity(state, options, now) {
    return step(call((c) => c.gate.revokeIdentity, state, text(options), time(now)));
}
/** Replaces pinned keys. */
export function rekey(state, options, now) {
    return step(call((c) => c.gate.rekey, state, text(options), time(now)));
}
/** Forgets the backoff, so that whatever is owed is due at once. */
export function retry(state, now) {
    return step(call((c) => c.gate.retry, state, time(now)));
}
export function inspect(state, now) {
    return view(call((c) => c.gate.inspect, state, time(now)));
}
/** The settled view. Throws `CompensationUnconfirmedError` until there is one. */
export function release(state, now) {
    return view(call((c) => c.gate.release, state, time(now)));
}
/** What would close the obligation, a sentence for each way. */
export function explain(state, now) {
    return call((c) => c.gate.explain, state, time(now));
}
/** The signing input of a ruling, for the oversight `key`. Sign it, `seal` it and `present` it. */
export function draftRuling(state, ruling, key, now) {
    const lowered = { ...ruling, amount: optionalU64("amount", ruling.amount) };
    return call((c) => c.gate.draftRuling, state, lowered, keysText(key), time(now));
}
