import type { A2AInput, A2AResult } from "../a2a/client.js";
import type { Action, gate, JsonObject } from "../core/index.js";
import { canonical, sha256Hex } from "../json.js";
import { publicKeys } from "../keys.js";
import { unlessAborted } from "../waiting.js";
import { admit, type AccessOptions, type Requirements } from "./access.js";
import { peerKey, type Credentials } from "./credentials.js";
import { Delegation } from "./delegation.js";
import type { Protocol } from "./protocol.js";
import type { Services } from "./services.js";
import { agreedTerms, type DelegateOptions } from "./terms.js";

/** What a protocol learned of a supplier when it connected. */
export interface Offer<Input, Output> extends Requirements {
  protocol: Protocol<Input, Output>;
  terms: Pick<gate.Terms, "protocol" | "endpoint" | "supplier"> & JsonObject;
  /** Throws if the supplier cannot take this work. */
  check?(input: Input): void;
}

/** The delegation that a follow-up comes after. */
export interface Precedent {
  view: gate.View;
  context?: string;
}

/** A connected supplier. */
export class Supplier<Input = A2AInput, Output = A2AResult> {
  /** The identity that its receipts are issued under. */
  readonly id: string;
  /** It speaks the compensation extension, so it can sign receipts. */
  readonly cooperative: boolean;
  readonly #services: Services;
  readonly #offer: Offer<Input, Output>;
  readonly #access: AccessOptions;
  readonly #credentials: () => Promise<Credentials>;

  /** @internal */
  constructor(services: Services, offer: Offer<Input, Output>, access: AccessOptions) {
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
  delegate(input: Input, options: DelegateOptions): Promise<Delegation<Input, Output>> {
    return this.delegateAfter(undefined, input, options);
  }

  /** @internal */
  delegateAfter(
    precedent: Precedent | undefined,
    input: Input,
    options: DelegateOptions,
  ): Promise<Delegation<Input, Output>> {
    const { book, observer } = this.#services;
    return observer.span("holdback.delegate", { "holdback.supplier": this.id }, async (span) => {
      this.#offer.check?.(input);
      const request = canonical(
        "the message",
        this.#offer.protocol.request(input, precedent?.view),
      );
      const credentials = await this.#credentials();
      const terms = this.#terms(agreedTerms(options, credentials), {
        context: precedent?.context,
        payload_digest: options.key === undefined ? undefined : await sha256Hex(request),
      });
      const admitted = await admit(this.#offer, this.#access, credentials, options, book.clock());
      options.signal?.throwIfAborted();

      const { view, actions } = await book.open(terms, request);
      span?.setAttribute("holdback.id", view.id);
      if (!actions[0]) return new Delegation(this.#services, view);
      const sending = this.#send(view, actions[0], request, admitted);
      return new Delegation(
        this.#services,
        await unlessAborted(sending, options.signal).catch(() => view),
      );
    });
  }

  #terms(agreed: ReturnType<typeof agreedTerms>, more: JsonObject): gate.Terms {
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
  async #send(
    view: gate.View,
    action: Action,
    request: string,
    admitted: Credentials,
  ): Promise<gate.View> {
    const { courier, keyring, observer } = this.#services;
    keyring.pin(view.id, admitted);
    try {
      return (await courier.deliver(view, action, JSON.parse(request))).view;
    } catch (error) {
      observer.failed(`sending delegation ${view.id}`, error);
      return view;
    } finally {
      if (view.authority === "untracked") keyring.unpin(view.id);
    }
  }
}
