// Refuses work whose lifecycle the token cannot cover. wit/admission.wit lists the options.
import { call, object, text, time } from "./component.js";
const lower = (grant) => "scopes" in grant ? { tag: "scopes", val: grant.scopes } : { tag: "token", val: grant.token };
const decision = ({ verdict, missing, detail }) => ({
    verdict,
    missing,
    detail: object(detail),
});
/** Reads the JSON of an A2A agent card of any version. */
export function prepare(card) {
    const { prepared, terms, detail } = call((c) => c.admission.prepare, card);
    return { prepared, terms: terms ? object(terms) : undefined, detail: object(detail) };
}
/** Judges a grant. A refusal is a verdict, not an error. */
export function check(prepared, grant, options, now) {
    return decision(call((c) => c.admission.check, prepared, lower(grant), text(options), time(now)));
}
/** As `check`, but a refusal throws `CapabilityScopeDivergence`. */
export function admit(prepared, grant, options, now) {
    return decision(call((c) => c.admission.admit, prepared, lower(grant), text(options), time(now)));
}
/** The smallest set of the grant's scopes that is safe to pass on. */
export function attenuate(prepared, grant, options, now) {
    return call((c) => c.admission.attenuate, prepared, lower(grant), text(options), time(now));
}
/** Whether a task's creator could read and answer `input-required`. */
export function mayInterrupt(prepared, grant, options, now) {
    return call((c) => c.admission.mayInterrupt, prepared, lower(grant), text(options), time(now));
}
