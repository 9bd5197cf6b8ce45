import type { A2AInput, A2AResult } from "../a2a/client.js";
import {
  gate,
  HoldbackError,
  NotAllowed,
  timeline,
  type AuditRecord,
  type JsonObject,
  type Keys,
} from "../core/index.js";
import { canonical } from "../json.js";
import { publicKeys, signJws, type Signer } from "../keys.js";
import { checkNames, type Names } from "../names.js";
import type { WaitOptions } from "../waiting.js";
import type { Event } from "./book.js";
import { peerKey, peerOf } from "./keyring.js";
import { hasEnded, type Protocol } from "./protocol.js";
import type { Services } from "./services.js";
import type { Supplier } from "./supplier.js";
import { minorUnits, type Terms } from "./terms.js";

export interface RuleOptions {
  /** Who rules: a person, or a reconciliation job. */
  by: string;
  reason: string;
  /** One of the delegation's oversight keys. */
  signer: Signer;
  /** What is written off or kept, such as "300.00 USD". The default is all of the hold. */
  amount?: string;
}

const RULE_OPTIONS: Names<RuleOptions> = { by: true, reason: true, signer: true, amount: true };

/** A handle on stored work. It holds nothing that a restart would lose. */
export class Delegation<Input = A2AInput, Output = A2AResult> {
  readonly id: string;
  readonly #services: Services;
  #view: gate.View;
  #answered?: string;

  /** @internal */
  constructor(services: Services, view: gate.View) {
    this.id = view.id;
    this.#services = services;
    this.#view = view;
  }

  /** As this handle last saw it. */
  get view(): gate.View {
    return this.#view;
  }

  /** Reads the view from the store. */
  async refresh(): Promise<gate.View> {
    return (this.#view = await this.#query(gate.inspect));
  }

  /** Asks for the work to be stopped and undone. The hold stays until that is shown. */
  revoke(reason?: string): Promise<gate.View> {
    return this.#record((state, now) => gate.revoke(state, { reason }, now));
  }

  /** Pays for completed work: all of the hold, or `amount` of it. */
  async accept(amount?: string): Promise<gate.View> {
    const units = minorUnits("the amount", amount, this.#view.currency);
    return this.#record((state, now) => gate.accept(state, units, now));
  }

  /** Takes a receipt or a ruling that came by another road. */
  present(jws: string): Promise<gate.View> {
    return this.#record((state, now) => gate.present(state, jws, now));
  }

  /** Signs a ruling and presents it. */
  async rule(verdict: gate.Ruling["verdict"], options: RuleOptions): Promise<gate.View> {
    checkNames("a ruling's options", options, RULE_OPTIONS);
    const { by, reason, signer, amount } = options;
    const ruling = {
      verdict,
      by,
      reason,
      amount: minorUnits("the amount", amount, this.#view.currency),
    };
    const input = await this.#query((state, now) =>
      gate.draftRuling(state, ruling, signer.publicJwk, now),
    );
    return this.present(await signJws(signer, input));
  }

  /** Forgets the backoff, so that whatever is owed is due at once. */
  retry(): Promise<gate.View> {
    return this.#record(gate.retry);
  }

  /** Replaces the supplier's pinned keys, the oversight keys, or both. */
  async rekey(pins: { keys?: Keys; oversight?: Keys }): Promise<gate.View> {
    checkNames("the key sets", pins, { keys: true, oversight: true });
    const { keys, oversight } = pins;
    const options = { supplier_keys: publicKeys(keys), oversight_keys: publicKeys(oversight) };
    return this.#record((state, now) => gate.rekey(state, options, now));
  }

  /** What would close the obligation, a sentence for each way. */
  explain(): Promise<string[]> {
    return this.#query(gate.explain);
  }

  /** When each layer of stopping took effect. What was not observed is null. */
  timeline(): Promise<JsonObject> {
    return this.#query(timeline.row);
  }

  /** The audit trail. */
  records(): Promise<AuditRecord[]> {
    return this.#services.book.records(this.id);
  }

  /** Answers the question of an interrupted task. */
  async answer(input: Input): Promise<gate.View> {
    const { book, courier } = this.#services;
    const request: unknown = JSON.parse(canonical("the answer", this.#protocol.request(input)));
    await this.refresh();
    const question = this.#protocol.question(await this.#output());
    const { view, actions } = await book.apply(this.id, gate.answer);
    for (const action of actions) {
      const sent = await courier.deliver(view, action, request);
      this.#view = sent.view;
      if (!sent.accepted) {
        const why = sent.view.lastError ?? "it was refused";
        throw new HoldbackError("not_delivered", `the supplier did not take the answer: ${why}`);
      }
    }
    this.#answered = question;
    return this.#view;
  }

  /** Delegates more work in the same context, under a hold of its own. */
  async followUp(input: Input, terms: Terms): Promise<Delegation<Input, Output>> {
    const view = await this.refresh();
    const key = peerKey(peerOf(view));
    const supplier = this.#services.suppliers.get(key) as Supplier<Input, Output> | undefined;
    if (!supplier) throw new NotAllowed(`connect to ${view.supplier} before following up`);
    const context = view.detail.context ?? this.#protocol.context?.(await this.#output());
    return supplier.delegateAfter(view, input, { context, ...terms });
  }

  /**
   * Waits until the task ends or asks a question. `canceled` is an outcome, with whatever partial
   * artifacts there are; it does not mean undone. A timeout throws, with the code `timeout`.
   */
  async result(options: WaitOptions = {}): Promise<Output> {
    const probe = async (): Promise<Output | undefined> => {
      const { task, obligation } = await this.refresh();
      if (hasEnded(task) || obligation === "closed") return this.#output(options.signal);
      if (task !== "interrupted") return undefined;
      const output = await this.#output(options.signal);
      // A supplier may acknowledge an answer before it takes its question down.
      return this.#protocol.question(output) === this.#answered ? undefined : output;
    };
    const output = await this.#services.book.changes.until(this.id, probe, options);
    if (output !== undefined) return output;
    throw new HoldbackError(
      "timeout",
      `the task of delegation ${this.id} is still ${this.#view.task}`,
    );
  }

  /** Waits for the hold to close. A timeout throws `CompensationUnconfirmedError`, and frees nothing. */
  async settled(options: WaitOptions = {}): Promise<gate.View> {
    const probe = async () =>
      (await this.refresh()).obligation === "closed" ? this.#view : undefined;
    const closed = await this.#services.book.changes.until(this.id, probe, options);
    return closed ?? (this.#view = await this.#query(gate.release));
  }

  /**
   * Waits until every surface of the work's `authority` refuses its token, which may be long after
   * the hold has closed. A timeout throws, with the code `timeout`.
   */
  async denied(options: WaitOptions = {}): Promise<gate.View> {
    const probe = async (): Promise<gate.View | undefined> => {
      const { authority, obligation } = await this.refresh();
      if (authority === "untracked" || (authority === "granted" && obligation === "closed")) {
        throw new NotAllowed("the work has no authority, or was not taken back: its token stays");
      }
      return authority === "denied" ? this.#view : undefined;
    };
    const view = await this.#services.book.changes.until(this.id, probe, options);
    if (view) return view;
    const { authority } = this.#view;
    throw new HoldbackError(
      "timeout",
      `the authority of delegation ${this.id} is still ${authority}`,
    );
  }

  get #protocol(): Protocol<Input, Output> {
    return this.#services.courier.protocol(this.#view) as Protocol<Input, Output>;
  }

  async #output(signal?: AbortSignal): Promise<Output> {
    const { book, courier } = this.#services;
    const view = this.#view;
    const { result } = await book.payload(this.id);
    return courier.ask(view, (line) => this.#protocol.result(line, result ?? undefined), signal);
  }

  async #query<T>(query: (state: string, now: number) => T): Promise<T> {
    const { book } = this.#services;
    return query((await book.require(this.id)).state, book.clock());
  }

  async #record(event: Event): Promise<gate.View> {
    return (this.#view = (await this.#services.book.apply(this.id, event)).view);
  }
}
