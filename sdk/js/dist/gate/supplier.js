import { canonical, sha256Hex } from "../json.js";
import { publicKeys } from "../keys.js";
import { unlessAborted } from "../waiting.js";
import { admit } from "./access.js";
import { peerKey } from "./credentials.js";
import { Delegation } from "./delegation.js";
import { agreedTerms } from "./terms.js";
/** A connected supplier. */
export class Supplier {
    /** The identity that its receipts are issued under. */
    id;
    /** It speaks the compensation extension, so it can sign receipts. */
    cooperative;
    #services;
    #offer;
    #access;
    #credentials;
    /** @internal */
    constructor(services, offer, access) {
        const { supplier, endpoint, cooperative } = offer.terms;
        this.id = supplier;
        this.cooperative = cooperative === true;
        this.#services = services;
        this.#offer = offer;
        this.#access = { ...access, keys: publicKeys(access.keys) };
        this.#credentials = services.keyring.connect({ supplier, endpoint }, access);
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
        const { book, observer } = this.#services;
        return observer.span("holdback.delegate", { "holdback.supplier": this.id }, async (span) => {
            this.#offer.check?.(input);
            const request = canonical("the message", this.#offer.protocol.request(input, precedent?.view));
            const credentials = await this.#credentials();
            const terms = this.#terms(agreedTerms(options, credentials), {
                context: precedent?.context,
                payload_digest: options.key === undefined ? undefined : await sha256Hex(request),
            });
            const admitted = await admit(this.#offer, this.#access, credentials, options, book.clock());
            options.signal?.throwIfAborted();
            const { view, actions } = await book.open(terms, request);
            span?.setAttribute("holdback.id", view.id);
            if (!actions[0])
                return new Delegation(this.#services, view);
            const sending = this.#send(view, actions[0], request, admitted);
            return new Delegation(this.#services, await unlessAborted(sending, options.signal).catch(() => view));
        });
    }
    #terms(agreed, more) {
        const { protocol, endpoint, supplier, ...offered } = this.#offer.terms;
        const { delegator, oversight } = this.#services;
        const keys = {
            supplier_keys: this.#access.keys ?? offered.supplier_keys,
            oversight_keys: oversight,
        };
        const options = { ...offered, ...keys, ...agreed.options, ...more };
        return { ...agreed, protocol, endpoint, delegator, supplier, options };
    }
    /** The hold is saved, so the caller must get its handle: the worker recovers a lost reply. */
    async #send(view, action, request, admitted) {
        const { courier, keyring, observer } = this.#services;
        keyring.pin(view.id, admitted);
        try {
            return (await courier.deliver(view, action, JSON.parse(request))).view;
        }
        catch (error) {
            observer.failed(`sending delegation ${view.id}`, error);
            return view;
        }
        finally {
            if (view.authority === "untracked")
                keyring.unpin(view.id);
        }
    }
}
