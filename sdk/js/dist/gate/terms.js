// What a caller asks for, in the component's terms.
import { InvalidInput, money } from "../core/index.js";
import { checkNames } from "../names.js";
const SURFACE = {
    name: true,
    introspectionEndpoint: true,
    probeUrl: true,
    cacheWindowMs: true,
};
const AUTHORITY = {
    revocationEndpoint: true,
    surfaces: true,
    expiresAt: true,
    probeEveryMs: true,
};
const TERMS = {
    hold: true,
    skill: true,
    anySkill: true,
    key: true,
    budget: true,
    supersedes: true,
    acceptDuplicate: true,
    id: true,
    class: true,
    exemption: true,
    settle: true,
    feeCap: true,
    confirmWithinMs: true,
    staleAfterMs: true,
    deadline: true,
    pollAfterMs: true,
    pollEveryMs: true,
    context: true,
    policyVersion: true,
    authority: true,
    signal: true,
};
function checkTerms(terms) {
    checkNames("the terms", terms, TERMS);
    if (!terms.authority)
        return;
    checkNames("the authority's members", terms.authority, AUTHORITY);
    for (const surface of terms.authority.surfaces)
        checkNames("a surface's members", surface, SURFACE);
}
export function minorUnits(what, text, currency) {
    if (text === undefined)
        return undefined;
    const amount = money.parse(text);
    if (amount.currency !== currency) {
        throw new InvalidInput(`${what} is in ${amount.currency}, but the hold is in ${currency}`);
    }
    return amount.minorUnits;
}
function instant(what, time) {
    // JSON would turn NaN into null, and so into no time at all.
    if (Number.isNaN(time?.valueOf()))
        throw new InvalidInput(`${what} is not a valid date`);
    return time?.valueOf();
}
const authorityTerms = (authority, secondCredential) => ({
    revocation_endpoint: authority.revocationEndpoint,
    expires_at: instant("expiresAt", authority.expiresAt),
    second_credential: secondCredential,
    surfaces: authority.surfaces.map((surface) => ({
        name: surface.name,
        introspection_endpoint: surface.introspectionEndpoint,
        probe_url: surface.probeUrl,
        cache_window: surface.cacheWindowMs,
    })),
    probe_every: authority.probeEveryMs,
});
/** The terms that come from the caller. */
export function agreedTerms(options, credentials) {
    checkTerms(options);
    const { minorUnits: amount, currency } = money.parse(options.hold);
    return {
        id: options.id,
        class: options.class ?? "procurement",
        amount,
        currency,
        options: {
            budget: options.budget,
            key: options.key,
            supersedes: options.supersedes,
            accept_duplicate: options.acceptDuplicate,
            exemption: options.exemption,
            settle: options.settle,
            fee_cap: minorUnits("feeCap", options.feeCap, currency),
            confirm_within: options.confirmWithinMs,
            stale_after: options.staleAfterMs,
            deadline: instant("the deadline", options.deadline),
            context: options.context,
            poll_after: options.pollAfterMs,
            poll_every: options.pollEveryMs,
            policy_version: options.policyVersion,
            authority: options.authority &&
                authorityTerms(options.authority, credentials.controlToken !== undefined),
        },
    };
}
