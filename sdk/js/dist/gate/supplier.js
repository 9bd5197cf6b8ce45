import { InvalidInput, money } from "../core/index.js";
import { canonical, sha256Hex } from "../json.js";
import { unlessAborted } from "../waiting.js";
import { peerKey } from "./credentials.js";
import { Delegation } from "./delegation.js";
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
/** A connected supplier. */
export class Supplier {
    /** The identity that its receipts are issued under. */
    id;
    /** It speaks the compensation extension, so it can sign receipts. */
    cooperative;
    #services;
    #offer;
    /** @internal */
    constructor(services, offer) {
        this.id = offer.terms.supplier;
        this.cooperative = offer.terms.cooperative === true;
        this.#services = services;
        this.#offer = offer;
        services.suppliers.set(peerKey(offer.terms), this);
    }
    /**
     * Checks the token, holds the money, and sends the work. Once the hold is saved, whatever the
     * supplier answers is in the delegation's view, and is not thrown.
     */
    delegate(input, options) {
        return this.delegateAfter(undefined, input, options);
    }
    /** @internal */
    delegateAfter(precedent, input, options) {
        const { book, courier, observer } = this.#services;
        return observer.span("holdback.delegate", { "holdback.supplier": this.id }, async (span) => {
            const request = canonical("the message", this.#offer.protocol.request(input, precedent?.view));
            const terms = await this.#terms(options, await sha256Hex(request), precedent?.context);
            await this.#offer.admit(options);
            options.signal?.throwIfAborted();
            const { view, actions } = await book.open(terms, request);
            span?.setAttribute("holdback.id", view.id);
            if (!actions[0])
                return new Delegation(this.#services, view);
            // The hold is saved, so the caller must get its handle: the worker recovers a lost reply.
            const sending = courier
                .deliver(view, actions[0], JSON.parse(request))
                .catch((error) => {
                observer.failed(`sending delegation ${view.id}`, error);
                return { view };
            });
            const sent = await unlessAborted(sending, options.signal).catch(() => ({ view }));
            return new Delegation(this.#services, sent.view);
        });
    }
    async #terms(options, digest, context) {
        const { protocol, endpoint, supplier, ...offered } = this.#offer.terms;
        const { minorUnits: amount, currency } = money.parse(options.hold);
        const credentials = await this.#services.keyring.find({ supplier, endpoint });
        if (options.authority && !credentials?.client) {
            throw new InvalidInput("revoking a token takes the OAuth client: connect with `client`");
        }
        return {
            id: options.id,
            protocol,
            endpoint,
            delegator: this.#services.delegator,
            supplier,
            class: options.class ?? "procurement",
            amount,
            currency,
            options: {
                ...offered,
                context,
                oversight_keys: this.#services.oversight,
                budget: options.budget,
                key: options.key,
                payload_digest: options.key === undefined ? undefined : digest,
                supersedes: options.supersedes,
                accept_duplicate: options.acceptDuplicate,
                exemption: options.exemption,
                settle: options.settle,
                fee_cap: minorUnits("feeCap", options.feeCap, currency),
                confirm_within: options.confirmWithinMs,
                stale_after: options.staleAfterMs,
                deadline: instant("the deadline", options.deadline),
                poll_every: options.pollEveryMs,
                policy_version: options.policyVersion,
                authority: options.authority &&
                    authorityTerms(options.authority, credentials?.controlToken !== undefined),
            },
        };
    }
}
