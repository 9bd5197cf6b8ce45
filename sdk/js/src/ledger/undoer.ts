// Performs the ledger's actions: undo, read back, and sign.

import { InvalidInput, ledger, type Action } from "../core/index.js";
import { signJws, type Signer } from "../keys.js";
import { kindOf, type Observer } from "../observer.js";
import { abortAfter, unlessAborted } from "../waiting.js";
import { CLAIM_MS, type Job, type Source } from "../worker.js";
import type { EffectDefinition } from "./effect.js";
import { ownerKey, type Journal, type Owner } from "./journal.js";

type Outcome = Omit<ledger.Outcome, "ticket">;
type Reversal = Pick<EffectDefinition<unknown, unknown>, "undo" | "verify">;

/** A handler that hangs counts as failed after this long, and is tried again. */
const HANDLER_TIMEOUT_MS = 60_000;

export class Undoer implements Source {
  readonly #effects = new Map<string, Reversal>();
  readonly #inFlight = new Set<string>();

  constructor(
    private readonly journal: Journal,
    private readonly observer: Observer,
    private readonly issuer: string,
    private readonly signer: Signer,
  ) {}

  define(kind: string, reversal: Reversal): void {
    if (this.#effects.has(kind)) throw new InvalidInput(`effect ${kind} is already defined`);
    this.#effects.set(kind, reversal);
  }

  async claim(now: number, limit: number): Promise<Job[]> {
    const params = { now, limit, until: now + CLAIM_MS };
    const owners = await this.journal.database.claim<Owner>("claim_due_ledgers", params);
    return owners.map((owner) => ({
      name: `the ledger of ${owner.id}`,
      run: (signal) => this.drive(owner, signal, true),
    }));
  }

  async nextWake(now: number): Promise<number | undefined> {
    return (await this.journal.database.first<{ wake_at: number }>("next_ledger_wake", { now }))
      ?.wake_at;
  }

  /** Performs what is due for one state, until nothing more is. */
  async drive(owner: Owner, signal: AbortSignal, claimed = false): Promise<void> {
    const advance = (state: string, home: ledger.Home, now: number): ledger.Step =>
      ledger.advance(state, home, this.issuer, this.signer.publicJwk, now);
    for (let due = true; due && !signal.aborted; claimed = false) {
      const { actions } = await this.journal.apply(owner, advance, { claimed });
      const steps = await Promise.all(actions.map((action) => this.#once(owner, action, signal)));
      due = steps.some((step) => (step?.wakeAt ?? Infinity) <= this.journal.clock());
    }
  }

  async #once(owner: Owner, action: Action, signal: AbortSignal): Promise<ledger.Step | undefined> {
    const twin = `${ownerKey(owner)} ${(action.detail.key as string | undefined) ?? action.kind}`;
    if (this.#inFlight.has(twin)) return undefined;
    this.#inFlight.add(twin);
    const limit = new AbortController();
    const callOff = abortAfter(limit, HANDLER_TIMEOUT_MS);
    const reply = (outcome: Outcome): Promise<ledger.Step> =>
      this.journal.apply(owner, (state, home, now) =>
        ledger.reply(state, home, { ...outcome, ticket: action.ticket }, now),
      );
    try {
      const attributes = { id: owner.id, supplier: this.issuer, action: action.kind };
      const handled = this.observer.span("action", attributes, () =>
        unlessAborted(this.#perform(owner, action, limit.signal), limit.signal),
      );
      return await reply(await unlessAborted(handled, signal));
    } catch (error) {
      limit.abort();
      signal.throwIfAborted();
      this.observer.failed(`${action.kind} for ${owner.id}`, error);
      return await reply({ result: "failed", options: { error: kindOf(error) } });
    } finally {
      callOff();
      this.#inFlight.delete(twin);
    }
  }

  async #perform(owner: Owner, { kind, detail }: Action, signal: AbortSignal): Promise<Outcome> {
    // Running work watches the fence itself, on every replica.
    if (kind === "stop") return { result: "done" };
    if (kind === "sign") {
      return {
        result: "done",
        options: { jws: await signJws(this.signer, detail.input as string) },
      };
    }
    const definition = this.#effects.get(detail.kind as string);
    if (!definition)
      throw new InvalidInput(`this process defines no effect ${detail.kind as string}`);
    const key = detail.key as string;
    const { value, result } = await this.journal.effect(owner, key);
    const context = { key, signal, result };

    if (kind === "undo") {
      const outcome = await definition.undo(value, context);
      if (outcome === "not_yet" || outcome === "irreversible") return { result: outcome };
      return { result: "done", options: { fee: (outcome as { fee?: string } | undefined)?.fee } };
    }
    if (kind !== "verify" || !definition.verify) {
      throw new InvalidInput(`effect ${detail.kind as string} has no ${kind}`);
    }
    return { result: (await definition.verify(value, context)) ? "done" : "not_yet" };
  }
}
