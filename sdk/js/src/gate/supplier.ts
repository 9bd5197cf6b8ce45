import type { A2AInput, A2AResult } from "../a2a/client.js";
import type { Action, gate, JsonObject, Jwks } from "../core/index.js";
import { canonical, sha256Hex } from "../json.js";
import { publicKeys } from "../keys.js";
import { unlessAborted } from "../waiting.js";
import { Admission, type AccessOptions, type Requirements } from "./access.js";
import { revocable, type Credentials, type Peer } from "./credentials.js";
import { Delegation } from "./delegation.js";
import { givenIn, peerKey } from "./keyring.js";
import type { Protocol } from "./protocol.js";
import type { Services } from "./services.js";
import { agreedTerms, type Terms } from "./terms.js";

/** How news of a task arrives. Polling always goes on, as the safety net. */
export type Updates = "push" | "stream" | "poll";

const SAFETY_NET_MS = 5000;

/** What a protocol learned of a supplier when it connected. */
export interface Offer<Input, Output> extends Requirements {
  protocol: Protocol<Input, Output>;
  terms: Pick<gate.Terms, "protocol" | "endpoint" | "supplier"> & JsonObject;
  updates: Updates;
  /** Throws if the supplier cannot take this work. */
  check?(input: Input): void;
}

/** A connected supplier. */
export class Supplier<Input = A2AInput, Output = A2AResult> {
  /** The identity that its receipts are issued under. */
  readonly name: string;
  readonly endpoint: string;
  /** It speaks the compensation extension, so it can sign receipts. */
  readonly cooperative: boolean;
  readonly updates: Updates;
  readonly #services: Services;
  readonly #offer: Offer<Input, Output>;
  readonly #admission: Admission;
  readonly #peer: Peer;
  readonly #keys?: Jwks;
  readonly #credentials?: Credentials;

  /** @internal */
  constructor(services: Services, offer: Offer<Input, Output>, access: AccessOptions) {
    const { supplier, endpoint, protocol, cooperative } = offer.terms;
    this.name = supplier;
    this.endpoint = endpoint;
    this.cooperative = cooperative === true;
    this.updates = offer.updates;
    this.#services = services;
    this.#offer = offer;
    this.#admission = new Admission(offer, access, services.book.clock);
    this.#peer = { supplier, endpoint, protocol };
    this.#keys = publicKeys(access.keys);
    this.#credentials = givenIn(access);
    services.keyring.connect(this.#peer, this.#credentials);
    services.suppliers.set(peerKey(this.#peer), this);
  }

  /**
   * Checks the token, holds the money, and sends the work. Once the hold is saved, whatever the
   * supplier answers is in the delegation's view, and is not thrown.
   */
  delegate(input: Input, terms: Terms): Promise<Delegation<Input, Output>> {
    return this.delegateAfter(undefined, input, terms);
  }

  /** @internal */
  belongsTo(services: Services): boolean {
    return services === this.#services;
  }

  /** @internal */
  request(input: Input, precedent?: gate.View): string {
    this.#offer.check?.(input);
    return canonical("the message", this.#offer.protocol.request(input, precedent));
  }

  /** @internal */
  delegateAfter(
    precedent: gate.View | undefined,
    input: Input,
    terms: Terms,
  ): Promise<Delegation<Input, Output>> {
    const { book, keyring, observer } = this.#services;
    return observer.span("delegate", { supplier: this.name }, async (span) => {
      const request = this.request(input, precedent);
      const credentials = this.#credentials ?? (await keyring.ofPeer(this.#peer)) ?? {};
      const digest = terms.key === undefined ? undefined : await sha256Hex(request);
      const whole = this.#wholeTerms(agreedTerms(terms, credentials), digest);
      let admitted = await this.#admission.admit(credentials, terms);
      if (terms.authority) admitted = await revocable(admitted);
      terms.signal?.throwIfAborted();

      const { view, actions } = await book.open(whole, request);
      span?.setAttribute("holdback.id", view.id);
      if (!actions[0]) return new Delegation(this.#services, view);
      const sending = this.#send(view, actions[0], request, admitted);
      return new Delegation(
        this.#services,
        await unlessAborted(sending, terms.signal).catch(() => view),
      );
    });
  }

  #wholeTerms(agreed: ReturnType<typeof agreedTerms>, digest: string | undefined): gate.Terms {
    const { protocol, endpoint, supplier, ...offered } = this.#offer.terms;
    const { delegator, oversight } = this.#services;
    const pollAfter = this.updates === "poll" ? undefined : SAFETY_NET_MS;
    const options = {
      ...offered,
      ...agreed.options,
      poll_after: agreed.options?.poll_after ?? pollAfter,
      supplier_keys: this.#keys ?? offered.supplier_keys,
      oversight_keys: oversight,
      payload_digest: digest,
    };
    return { ...agreed, protocol, endpoint, delegator, supplier, options };
  }

  /** The hold is saved, so the caller must get its handle: the worker recovers a lost reply. */
  async #send(
    view: gate.View,
    action: Action,
    request: string,
    admitted: Credentials,
  ): Promise<gate.View> {
    const { courier, keyring, observer } = this.#services;
    keyring.remember(view.id, admitted);
    let latest = view;
    try {
      latest = (await courier.deliver(view, action, JSON.parse(request))).view;
    } catch (error) {
      observer.failed(`sending delegation ${view.id}`, error);
    }
    // Unless the token is to be revoked, later requests may use a refreshed one.
    if (view.authority === "untracked") {
      const isOpen = latest.obligation !== "closed";
      if (this.#credentials && isOpen) keyring.remember(view.id, this.#credentials);
      else keyring.forget(view.id);
    }
    return latest;
  }
}
