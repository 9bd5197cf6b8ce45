// What a caller asks for, in the engine's terms.
import { millis, moneyText } from "../json.js";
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
    budgets: true,
    actor: true,
    labels: true,
    reference: true,
    summary: true,
    reader: true,
    supersedes: true,
    acceptDuplicate: true,
    id: true,
    class: true,
    exemption: true,
    settle: true,
    feeCap: true,
    sendWithinMs: true,
    confirmWithinMs: true,
    staleAfterMs: true,
    deadline: true,
    pollAfterMs: true,
    pollEveryMs: true,
    context: true,
    policyVersion: true,
    authority: true,
    signal: true,
    revokeOnStop: true,
};
function surfaceOf(surface) {
    checkNames("a surface's members", surface, SURFACE);
    return {
        name: surface.name,
        introspection_endpoint: surface.introspectionEndpoint,
        probe_url: surface.probeUrl,
        cache_window: millis("cacheWindowMs", surface.cacheWindowMs),
    };
}
function authorityOf(authority) {
    checkNames("the authority's members", authority, AUTHORITY);
    return {
        revocation_endpoint: authority.revocationEndpoint,
        surfaces: authority.surfaces.map(surfaceOf),
        expires_at: millis("expiresAt", authority.expiresAt),
        probe_every: millis("probeEveryMs", authority.probeEveryMs),
    };
}
export function termsOf(terms) {
    checkNames("the terms", terms, TERMS);
    return {
        hold: moneyText(terms.hold),
        skill: terms.skill,
        any_skill: terms.anySkill,
        key: terms.key,
        budget: terms.budget,
        budgets: terms.budgets,
        actor: terms.actor,
        labels: terms.labels,
        reference: terms.reference,
        summary: terms.summary,
        reader: terms.reader,
        supersedes: terms.supersedes,
        accept_duplicate: terms.acceptDuplicate,
        id: terms.id,
        class: terms.class,
        exemption: terms.exemption,
        settle: terms.settle,
        fee_cap: moneyText(terms.feeCap),
        deadline: millis("the deadline", terms.deadline),
        send_within: millis("sendWithinMs", terms.sendWithinMs),
        confirm_within: millis("confirmWithinMs", terms.confirmWithinMs),
        stale_after: millis("staleAfterMs", terms.staleAfterMs),
        poll_after: millis("pollAfterMs", terms.pollAfterMs),
        poll_every: millis("pollEveryMs", terms.pollEveryMs),
        context: terms.context,
        policy_version: terms.policyVersion,
        authority: terms.authority && authorityOf(terms.authority),
    };
}
