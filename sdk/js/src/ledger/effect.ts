// Something that changes the world, with its intent saved first.

import { Fenced, HoldbackError, ledger, NotAllowed, type Action } from "../core/index.js";
import { canonical } from "../json.js";
import { checkNames } from "../names.js";
import type { Observer } from "../observer.js";
import type { Write } from "../store/database.js";
import { abortAfter, sleep } from "../waiting.js";
import type { Journal, Owner } from "./journal.js";
import type { Work } from "./work.js";

/** Throw this from `apply` only when the downstream system definitely refused. */
export class NotApplied extends HoldbackError {
  override name = "NotApplied";

  constructor(message = "the effect was refused", options?: ErrorOptions) {
    super("not_applied", message, options);
  }
}

export interface EffectContext {
  /** The idempotency key to pass downstream. It is the same for the attempt, undo and read-back. */
  key: string;
  /** Aborts when the handler's time is up. Pass it to the downstream call. */
  signal: AbortSignal;
}

export interface UndoContext<Result> extends EffectContext {
  /** What `apply` returned, if it was heard from. */
  result?: Result;
}

/** Nothing means undone. A fee, such as "25.00 USD", is what the supplier keeps. */
export type UndoOutcome = void | "not_yet" | "irreversible" | { fee: string };

export interface EffectDefinition<Value, Result> {
  /** The longest that an attempt can be in flight. One that is unreported is undone after it. */
  leaseMs: number;
  /** It may be tried again at once under the same key. */
  idempotent?: boolean;
  apply(value: Value, context: EffectContext): Result | Promise<Result>;
  /** It must be safe for an effect that never landed, and should block the key downstream. */
  undo(value: Value, context: UndoContext<Result>): UndoOutcome | Promise<UndoOutcome>;
  /** The read-back: true if the effect no longer stands. */
  verify?(value: Value, context: UndoContext<Result>): boolean | Promise<boolean>;
}

/**
 * Performs the effect for `work`, or throws `Fenced`. A repeat gives the recorded result. The value
 * and the result must be JSON; `name` tells several effects of one kind apart. A commit that will be
 * undone, because it came after the fence or after its lease, throws too.
 */
export type Effect<Value, Result> = (
  work: Work,
  value: Value,
  options?: { name?: string },
) => Promise<Result>;

const REPORT_RETRY_MS = 500;

export function createEffect<Value, Result>(
  journal: Journal,
  observer: Observer,
  kind: string,
  definition: Omit<EffectDefinition<Value, Result>, "undo">,
): Effect<Value, Result> {
  const { leaseMs, idempotent } = definition;
  const options = { idempotent, verifiable: definition.verify !== undefined };

  /** A commit that went unreported might outlive its undo, so this outlasts a store that is down. */
  async function report(
    owner: Owner,
    ticket: string,
    committed: boolean,
    writes: Write[],
  ): Promise<ledger.Step> {
    for (;;) {
      try {
        return await journal.apply(
          owner,
          (state, home, now) => ledger.report(state, home, ticket, committed, now),
          { also: () => writes },
        );
      } catch (error) {
        if (error instanceof HoldbackError) throw error;
        observer.failed(`reporting an effect of ${owner.id}`, error);
        await sleep(REPORT_RETRY_MS);
      }
    }
  }

  async function attempt(
    owner: Owner,
    { ticket }: Action,
    key: string,
    value: Value,
    leftMs: number,
  ): Promise<Result> {
    // The fence does not abort an attempt: one that is cut short stays in doubt for its whole lease.
    const lease = new AbortController();
    const callOff = abortAfter(lease, leftMs);
    let result: Result;
    try {
      if (leftMs <= 0) throw new NotApplied("the lease ended while the intent was being saved");
      result = await definition.apply(value, { key, signal: lease.signal });
    } catch (error) {
      if (error instanceof NotApplied) await report(owner, ticket, false, []);
      throw error;
    } finally {
      callOff();
    }
    const writes: Write[] = [];
    let step: ledger.Step;
    try {
      const params = {
        ...owner,
        effect_key: key,
        result: canonical(`the result of ${kind}`, result),
      };
      writes.push({ name: "save_effect_result", params });
    } finally {
      // It has committed, even if its result cannot be stored.
      step = await report(owner, ticket, true, writes);
    }
    if (step.view.fenced) {
      throw new Fenced(`the delegator has taken this work back, so ${kind} will be undone`);
    }
    if (step.decision === "late") {
      throw new NotAllowed(`${kind} committed after its lease ended, so it will be undone`);
    }
    return result;
  }

  return ({ delegator, id }, value, call = {}) =>
    observer.span("effect", { id, kind }, async () => {
      checkNames("a call's options", call, { name: true });
      const owner = { delegator, id };
      const intent = {
        kind,
        name: call.name,
        arguments: canonical(`the value of ${kind}`, value),
        leaseMs,
        options,
      };
      const keyOf = (step: ledger.Step): string => step.actions[0]?.detail.key as string;
      let begunAt = 0;
      const step = await journal.apply(
        owner,
        (state, home, now) => ledger.begin(state, home, intent, (begunAt = now)),
        {
          also: (begun) => [
            {
              name: "insert_effect",
              params: { ...owner, effect_key: keyOf(begun), kind, arguments: intent.arguments },
            },
          ],
        },
      );
      if (step.decision === "replay")
        return (await journal.effect(owner, keyOf(step))).result as Result;
      return attempt(
        owner,
        step.actions[0] as Action,
        keyOf(step),
        value,
        begunAt + leaseMs - journal.clock(),
      );
    });
}
