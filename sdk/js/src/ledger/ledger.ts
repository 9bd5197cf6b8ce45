import { AgentExtension, type AgentCard } from "@a2a-js/sdk";
import type { A2ARequestHandler, AgentExecutor, ServerCallContext } from "@a2a-js/sdk/server";
import { GuardedExecutor, type Executor, type QuestionOptions } from "../a2a/executor.js";
import { GuardedHandler } from "../a2a/handler.js";
import { InvalidInput, NotAllowed, type JsonObject, type Keys } from "../core/index.js";
import type { Action, Answer } from "../core/step.js";
import type { Gate } from "../gate/gate.js";
import type { Command } from "../host/command.js";
import { Host } from "../host/host.js";
import { millis } from "../json.js";
import { publicKeys, type Signer } from "../keys.js";
import { checkNames, type Names } from "../names.js";
import type { ObserverOptions } from "../observer.js";
import type { KeyValueStore, Store } from "../store/store.js";
import { createEffect, runHandler, type Effect, type EffectDefinition } from "./effect.js";
import { Onward } from "./onward.js";

export interface LedgerOptions extends ObserverOptions, QuestionOptions {
  /** Who you are to your buyers: receipts are issued under this. */
  issuer: string;
  signer: Signer;
  /** Older public keys, whose receipts may still be asked for. */
  retiredKeys?: Keys | undefined;
  /** The delegator that an A2A caller speaks for. The default is the authenticated user's name. */
  delegatorOf?:
    ((context: ServerCallContext) => string | undefined | Promise<string | undefined>) | undefined;
  /** Takes an unauthenticated caller's word for who it is. Anyone can then undo anyone's work. */
  trustMessage?: boolean | undefined;
  /** How long a cancel or compensate waits for the receipt before it answers `pending`: 2 seconds. */
  answerWithinMs?: number | undefined;
  /** The scopes that each operation needs, for the card: `{ cancel: ["tasks:cancel"] }`. */
  scopes?: Record<string, string[]> | undefined;
  /** Unix milliseconds. */
  clock?: (() => number) | undefined;
}

const OPTIONS: Names<LedgerOptions> = {
  issuer: true,
  signer: true,
  retiredKeys: true,
  delegatorOf: true,
  trustMessage: true,
  answerWithinMs: true,
  scopes: true,
  clock: true,
  grantOf: true,
  skillOf: true,
  onRecord: true,
  onError: true,
};

const DEFINITION: Names<EffectDefinition<unknown, unknown>> = {
  leaseMs: true,
  idempotent: true,
  apply: true,
  undo: true,
  verify: true,
};

/** The kind of effect that a chain's children have. */
const ONWARD_KIND = "delegation";

const userName = ({ user }: ServerCallContext): string | undefined =>
  user?.isAuthenticated ? user.userName : undefined;

/** The supplier's side: records each effect, undoes cancelled work, and signs a receipt for it. */
export class Ledger {
  readonly #host: Host;
  readonly #options: LedgerOptions;
  readonly #effects = new Map<string, EffectDefinition<unknown, unknown>>();
  #onward: Onward | undefined;

  /** `store` is the path of a SQLite file, a postgresql:// URL, or a store of your own. */
  constructor(store: string | Store | KeyValueStore, options: LedgerOptions) {
    checkNames("a ledger's options", options, OPTIONS);
    const { issuer, signer, clock, onRecord, onError } = options;
    const ledger = {
      issuer,
      key: JSON.stringify(signer.publicJwk),
      retired_keys: publicKeys(options.retiredKeys),
      trust_message: options.trustMessage === true,
      answer_within: millis("answerWithinMs", options.answerWithinMs),
    };
    const perform = (action: Action, command: Command) => this.#perform(action, command);
    this.#host = new Host(store, { side: { ledger }, signer, perform, clock, onRecord, onError });
    this.#options = options;
  }

  /** @internal */
  get host(): Host {
    return this.#host;
  }

  /** Defines an effect. Define each one before `run`, in every process that shares the store. */
  effect<Value, Result>(
    kind: string,
    definition: EffectDefinition<Value, Result>,
  ): Effect<Value, Result> {
    checkNames("an effect's members", definition, DEFINITION);
    this.#checkIsNew(kind);
    this.#effects.set(kind, definition);
    return createEffect(this.#host, kind, definition);
  }

  /**
   * Defines the effect of delegating further through `gate`. Run both workers.
   *
   * A child stays held until its parent has stood completed for `acceptAfterMs`: an hour. It is
   * then paid for, and a later request to undo the parent returns it.
   */
  onward(gate: Gate, options: { acceptAfterMs?: number | undefined } = {}): Onward {
    checkNames("the options", options, { acceptAfterMs: true });
    this.#checkIsNew(ONWARD_KIND);
    const { config } = this.#host;
    const acceptAfter = millis("acceptAfterMs", options.acceptAfterMs) ?? 3_600_000;
    config.ledger = { ...config.ledger, accept_after: acceptAfter };
    return (this.#onward = new Onward(this.#host, gate));
  }

  /** A copy of the card that declares the compensation extension. */
  async advertise(card: AgentCard): Promise<AgentCard> {
    const entry = AgentExtension.fromJSON(await this.extension());
    const others = card.capabilities?.extensions.filter(({ uri }) => uri !== entry.uri) ?? [];
    return { ...card, capabilities: { ...card.capabilities, extensions: [...others, entry] } };
  }

  /** @internal */
  async extension(): Promise<JsonObject> {
    const advertise = { scopes: this.#options.scopes };
    const { entry } = await this.#host.run<{ entry: string }>({ supplier: { advertise } });
    return JSON.parse(entry) as JsonObject;
  }

  /** Runs an executor under the fence. Give the result to the SDK's request handler. */
  wrap(executor: Executor): AgentExecutor {
    return new GuardedExecutor(this.#host, executor, this.#options);
  }

  /** Takes cancels and compensation for that request handler. Serve the result in its place. */
  guard(handler: A2ARequestHandler): A2ARequestHandler {
    return new GuardedHandler(this.#host, handler, this.#options.delegatorOf ?? userName);
  }

  /** The worker: undoes, reads back and signs, across restarts, until `signal` or `close`. */
  run(signal?: AbortSignal): Promise<void> {
    return this.#host.work(signal);
  }

  /** In place of `run`, from an alarm or a cron job: does what is due, and gives the next wake-up. */
  runDue(): Promise<number | undefined> {
    return this.#host.runDue();
  }

  /** Stops the worker, and closes a store that the ledger opened. */
  close(): Promise<void> {
    return this.#host.close();
  }

  #checkIsNew(kind: string): void {
    if (this.#effects.has(kind) || (kind === ONWARD_KIND && this.#onward)) {
      throw new InvalidInput(`effect ${kind} is already defined`);
    }
  }

  async #perform({ handler, on_gate: onGate }: Action, command: Command): Promise<Answer> {
    if (handler) {
      return { handled: await runHandler(this.#effects.get(handler.kind), handler, command) };
    }
    if (onGate && this.#onward) return this.#onward.onGate(onGate.command, command);
    throw new NotAllowed("this ledger has no chain: call ledger.onward");
  }
}
