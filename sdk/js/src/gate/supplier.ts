import type { A2AInput, A2AResult } from "../a2a/client.js";
import { InvalidInput, money, type gate, type JsonObject } from "../core/index.js";
import { canonical, sha256Hex } from "../json.js";
import { unlessAborted } from "../waiting.js";
import { peerKey } from "./credentials.js";
import { Delegation } from "./delegation.js";
import type { Protocol } from "./protocol.js";
import type { Services } from "./services.js";

export interface Authority {
  /** RFC 7009. The credentials must have a `client`. */
  revocationEndpoint: string;
  /** The token's own end. */
  expiresAt?: Date | number;
  /** Where the token works. Authority is `denied` once each has been seen to refuse it. */
  surfaces: {
    name: string;
    /** RFC 7662. */
    introspectionEndpoint?: string;
    /** Or a harmless GET. */
    probeUrl?: string;
    /** For how long the surface may trust an earlier answer. */
    cacheWindowMs?: number;
  }[];
  probeEveryMs?: number;
}

export interface DelegateOptions {
  /** The most that the work may cost, such as "1250.00 USD". */
  hold: string;
  skill?: string;
  /** Delegates with no skill named, although the token would not cover some skill. */
  anySkill?: boolean;
  /** A business key. The same call again returns the same delegation, and sends nothing. */
  key?: string;
  /** The name of the budget that the hold counts against. */
  budget?: string;
  /** The closed delegation that this one replaces under `key`. */
  supersedes?: string;
  /** Allows `supersedes` after a write-off, when the first order may still stand. */
  acceptDuplicate?: boolean;
  /** Minted by default, and never reused. */
  id?: string;
  /** What kind of work this is. The default is "procurement". */
  class?: string;
  exemption?: "read_only" | "shared_coordinator";
  /** With "manual", completed work stays held until `accept`. */
  settle?: "on_completion" | "manual";
  /** The most that the supplier may keep of undone work, such as "25.00 USD". */
  feeCap?: string;
  confirmWithinMs?: number;
  staleAfterMs?: number;
  /** Work that has not completed by then is revoked. */
  deadline?: Date | number;
  /** The longest wait between polls. */
  pollEveryMs?: number;
  /** Any label, for the timeline. */
  policyVersion?: string;
  /** Revokes the work's token once an undo is owed. The token must be this work's alone. */
  authority?: Authority;
  /** Once the hold is saved, this only ends the wait for the first answer: the call returns. */
  signal?: AbortSignal;
}

/** What a protocol learned of a supplier when it connected. */
export interface Offer<Input, Output> {
  protocol: Protocol<Input, Output>;
  terms: Pick<gate.Terms, "protocol" | "endpoint" | "supplier"> & JsonObject;
  /** Throws unless the credentials cover the work. */
  admit(options: DelegateOptions): Promise<void>;
}

/** The delegation that a follow-up comes after. */
export interface Precedent {
  view: gate.View;
  context?: string;
}

export function minorUnits(
  what: string,
  text: string | undefined,
  currency: string,
): number | undefined {
  if (text === undefined) return undefined;
  const amount = money.parse(text);
  if (amount.currency !== currency) {
    throw new InvalidInput(`${what} is in ${amount.currency}, but the hold is in ${currency}`);
  }
  return amount.minorUnits;
}

function instant(what: string, time: Date | number | undefined): number | undefined {
  // JSON would turn NaN into null, and so into no time at all.
  if (Number.isNaN(time?.valueOf())) throw new InvalidInput(`${what} is not a valid date`);
  return time?.valueOf();
}

const authorityTerms = (authority: Authority, secondCredential: boolean): JsonObject => ({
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
export class Supplier<Input = A2AInput, Output = A2AResult> {
  /** The identity that its receipts are issued under. */
  readonly id: string;
  /** It speaks the compensation extension, so it can sign receipts. */
  readonly cooperative: boolean;
  readonly #services: Services;
  readonly #offer: Offer<Input, Output>;

  /** @internal */
  constructor(services: Services, offer: Offer<Input, Output>) {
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
  delegate(input: Input, options: DelegateOptions): Promise<Delegation<Input, Output>> {
    return this.delegateAfter(undefined, input, options);
  }

  /** @internal */
  delegateAfter(
    precedent: Precedent | undefined,
    input: Input,
    options: DelegateOptions,
  ): Promise<Delegation<Input, Output>> {
    const { book, courier, observer } = this.#services;
    return observer.span("holdback.delegate", { "holdback.supplier": this.id }, async (span) => {
      const request = canonical(
        "the message",
        this.#offer.protocol.request(input, precedent?.view),
      );
      const terms = await this.#terms(options, await sha256Hex(request), precedent?.context);
      await this.#offer.admit(options);
      options.signal?.throwIfAborted();

      const { view, actions } = await book.open(terms, request);
      span?.setAttribute("holdback.id", view.id);
      if (!actions[0]) return new Delegation(this.#services, view);
      // The hold is saved, so the caller must get its handle: the worker recovers a lost reply.
      const sending = courier
        .deliver(view, actions[0], JSON.parse(request))
        .catch((error: unknown) => {
          observer.failed(`sending delegation ${view.id}`, error);
          return { view };
        });
      const sent = await unlessAborted(sending, options.signal).catch(() => ({ view }));
      return new Delegation(this.#services, sent.view);
    });
  }

  async #terms(
    options: DelegateOptions,
    digest: string,
    context: string | undefined,
  ): Promise<gate.Terms> {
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
        authority:
          options.authority &&
          authorityTerms(options.authority, credentials?.controlToken !== undefined),
      },
    };
  }
}
