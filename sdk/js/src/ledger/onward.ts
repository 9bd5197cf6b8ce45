// A delegation to the next supplier in a chain, as an effect of this supplier's own work.
//
// The child settles manually, because paying for it would make it impossible to undo. Nobody tells a
// supplier that its own work was accepted, so the child is accepted once the parent has stood for a
// while. That is read from the two stores and never remembered, so a crash cannot lose it.

import {
  CompensationUnconfirmedError,
  gate as core,
  HoldbackError,
  InvalidInput,
  money,
  NotAllowed,
} from "../core/index.js";
import type { Delegation } from "../gate/delegation.js";
import type { Gate } from "../gate/gate.js";
import type { Supplier } from "../gate/supplier.js";
import type { Terms } from "../gate/terms.js";
import { sha256Hex } from "../json.js";
import type { Observer } from "../observer.js";
import { createEffect, NotApplied, type EffectContext, type UndoOutcome } from "./effect.js";
import type { Journal } from "./journal.js";
import type { Work } from "./work.js";

// Every SDK spells these alike, so that any replica can undo or accept what another delegated.
export const ONWARD_KIND = "delegation";
const KEY_PREFIX = "onward:";

/** Longer than the gate waits for a send's outcome. */
const LEASE_MS = 180_000;
const QUICK_UNDO_MS = 5000;
const RESERVED = ["key", "settle", "supersedes"] as const;

export interface OnwardTerms extends Omit<Terms, (typeof RESERVED)[number]> {
  /** Tells several children of one task apart. */
  name?: string;
}

/** Made by `Ledger.onward`. */
export class Onward {
  readonly #journal: Journal;
  readonly #observer: Observer;
  readonly #gate: Gate;
  readonly #acceptAfterMs: number;

  /** @internal */
  constructor(journal: Journal, observer: Observer, gate: Gate, acceptAfterMs: number) {
    this.#journal = journal;
    this.#observer = observer;
    this.#gate = gate;
    this.#acceptAfterMs = acceptAfterMs;
  }

  /** `supplier.delegate`, as an effect of `work`. */
  async delegate<Input, Output>(
    work: Work,
    supplier: Supplier<Input, Output>,
    input: Input,
    { name, ...terms }: OnwardTerms,
  ): Promise<Delegation<Input, Output>> {
    const reserved = RESERVED.find((term) => (terms as Terms)[term] !== undefined);
    if (reserved) throw new InvalidInput(`the ledger chooses an onward delegation's ${reserved}`);
    if (!supplier.belongsTo(this.#gate.services)) {
      throw new InvalidInput("the supplier was connected by another gate than ledger.onward's");
    }
    const summary = {
      supplier: supplier.name,
      hold: money.format(money.parse(terms.hold)),
      request: await sha256Hex(supplier.request(input)),
    };
    const apply = async (_: unknown, { key }: EffectContext): Promise<string> => {
      try {
        const whole = { ...terms, key: KEY_PREFIX + key, settle: "manual" } as const;
        return (await supplier.delegate(input, whole)).id;
      } catch (cause) {
        throw cause instanceof HoldbackError ? new NotApplied(cause.message, { cause }) : cause;
      }
    };
    const definition = { leaseMs: LEASE_MS, idempotent: true, apply };
    const send = createEffect(this.#journal, this.#observer, ONWARD_KIND, definition);
    const id = await send(work, summary, { name }).catch((error: unknown) => {
      throw (error instanceof NotApplied && error.cause) || error;
    });
    return (await this.#gate.get<Input, Output>(id)) as Delegation<Input, Output>;
  }

  /** @internal */
  async undo(_: unknown, { key, signal }: EffectContext): Promise<UndoOutcome> {
    const child = await this.#gate.find(KEY_PREFIX + key);
    if (!child) return;
    await child.revoke("the work that it was part of was taken back").catch((error: unknown) => {
      if (!(error instanceof NotAllowed)) throw error; // Otherwise it has been paid for.
    });
    try {
      await this.#checkUndone(await child.settled({ timeoutMs: QUICK_UNDO_MS, signal }));
    } catch (error) {
      if (error instanceof CompensationUnconfirmedError) return "not_yet";
      if (error instanceof NotAllowed) return "irreversible";
      throw error;
    }
  }

  /** @internal */
  async acceptStanding(): Promise<void> {
    const { book, delegator } = this.#gate.services;
    const before = this.#journal.clock() - this.#acceptAfterMs;
    const children = await book.database.read<{ id: string; business_key: string }>(
      "completed_children",
      { delegator, before },
    );
    for (const { id, business_key: key } of children) {
      const parent = { effect_key: key.slice(KEY_PREFIX.length), before };
      if (!(await this.#journal.database.first("standing_parent", parent))) continue;
      await this.#accept(id).catch((error: unknown) =>
        this.#observer.failed(`accepting delegation ${id}`, error),
      );
    }
  }

  async #accept(id: string): Promise<void> {
    const child = await this.#gate.get(id);
    if (child && !("undo" in child.view.detail)) await child.accept();
  }

  /** Nothing stands exactly when the component would let the work be ordered again. */
  async #checkUndone({ id, delegator, supplier, currency, detail }: core.View): Promise<void> {
    const { endpoint, class: kind, key } = detail;
    // The attempt is never opened, so it needs neither keys nor a route.
    const options = { key, supersedes: id, payload_digest: id, exemption: "shared_coordinator" };
    const parties = { protocol: "a2a", endpoint, delegator, supplier };
    const { state } = await this.#gate.services.book.require(id);
    core.claim(state, { ...parties, class: kind, amount: 0, currency, options });
  }
}
