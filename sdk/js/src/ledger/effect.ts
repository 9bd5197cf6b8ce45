// Something that changes the world. The engine saves its intent first, and judges how it ends.

import { errorFor } from "../core/index.js";
import type { Handled, Handler } from "../core/step.js";
import type { Command } from "../host/command.js";
import { asFee, NotApplied, returned } from "../host/handled.js";
import type { Host } from "../host/host.js";
import { jsonText, millis } from "../json.js";
import { checkNames } from "../names.js";
import { limited, within } from "../waiting.js";
import type { Work } from "./work.js";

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

/**
 * Nothing, or true, means undone. A fee, such as "25.00 USD", is what the supplier keeps of what it
 * has undone. Anything else is a failure, and the undo is tried again.
 */
export type UndoOutcome = void | boolean | "not_yet" | "irreversible" | { fee: string };

export interface EffectDefinition<Value, Result> {
  /** The longest that an attempt can be in flight. One that is unreported is undone after it. */
  leaseMs: number;
  /** It may be tried again at once under the same key. */
  idempotent?: boolean | undefined;
  apply(value: Value, context: EffectContext): Result | Promise<Result>;
  /** It must be safe for an effect that never landed, and should block the key downstream. */
  undo(value: Value, context: UndoContext<Result>): UndoOutcome | Promise<UndoOutcome>;
  /** The read-back: true if the effect no longer stands. */
  verify?: ReadBack<Value, Result>["verify"] | undefined;
}

interface ReadBack<Value, Result> {
  verify(value: Value, context: UndoContext<Result>): boolean | Promise<boolean>;
}

/**
 * Performs the effect for `work`, or throws `Fenced`. A repeat gives the recorded result. The value
 * and the result must be JSON; `name` tells several effects of one kind apart. A commit that will be
 * undone, because it came after the fence or after its lease, throws too.
 */
export type Effect<Value, Result> = (
  work: Work,
  value: Value,
  options?: { name?: string | undefined },
) => Promise<Result>;

export function createEffect<Value, Result>(
  host: Host,
  kind: string,
  definition: EffectDefinition<Value, Result>,
): Effect<Value, Result> {
  return async ({ delegator, id }, value, options = {}) => {
    checkNames("a call's options", options, { name: true });
    const effect = {
      work: { delegator, id },
      kind,
      name: options.name,
      arguments: jsonText(`the value of ${kind}`, value),
      lease: millis("leaseMs", definition.leaseMs),
      idempotent: definition.idempotent,
      verifiable: definition.verify !== undefined,
    };
    // The handler gets the caller's very value, and the caller its very result.
    let applied: { result: Result } | undefined;
    const apply = async (context: EffectContext): Promise<Result> =>
      (applied = { result: await definition.apply(value, context) }).result;
    const { reply, error, thrown } = await host.attempt({ supplier: { effect } }, { apply });
    if (!error) {
      return applied ? applied.result : (parse((reply as { result: string }).result) as Result);
    }
    if (thrown !== undefined && ["not_applied", "callback_failed"].includes(error.code))
      throw thrown as Error;
    throw error.code === "not_applied" ? new NotApplied(error.message) : errorFor(error);
  };
}

const parse = (text: string | null): unknown => JSON.parse(text ?? "null") ?? undefined;

/** Runs the handler that the engine asks for. */
export async function runHandler(
  definition: EffectDefinition<unknown, unknown> | undefined,
  { role, key, timeout, ...stored }: Handler,
  command: Command,
): Promise<Handled> {
  const { apply } = command.given;
  if (role === "apply" && apply) {
    try {
      // It is waited for even after its lease: a commit that nobody reports could outlive its undo.
      return returned(await limited(timeout, command.stop, (signal) => apply({ key, signal })));
    } catch (error) {
      if (!(error instanceof NotApplied)) throw error;
      command.thrown = error;
      return { not_applied: {} };
    }
  }
  const handler = role === "apply" ? undefined : definition?.[role]?.bind(definition);
  if (!handler) return { undeclared: {} };
  const outcome: unknown = await within(timeout, command.stop, async (signal) => {
    const context = { key, signal, result: parse(stored.result) };
    return handler(JSON.parse(stored.arguments), context);
  });
  if (role === "verify") return returned(outcome);
  if (outcome === "not_yet") return { not_yet: {} };
  if (outcome === "irreversible") return { irreversible: {} };
  return asFee(outcome) ?? returned(outcome);
}
