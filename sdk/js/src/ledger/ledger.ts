import { AgentExtension, type AgentCard } from "@a2a-js/sdk";
import type { A2ARequestHandler, AgentExecutor, ServerCallContext } from "@a2a-js/sdk/server";
import { GuardedExecutor, type Executor, type QuestionOptions } from "../a2a/executor.js";
import { GuardedHandler } from "../a2a/handler.js";
import { evidence, ledger, type JsonObject, type Keys } from "../core/index.js";
import type { Gate } from "../gate/gate.js";
import type { Signer } from "../keys.js";
import { checkNames, type Names } from "../names.js";
import { Observer, type ObserverOptions } from "../observer.js";
import { Database } from "../store/database.js";
import type { Store } from "../store/store.js";
import { Worker } from "../worker.js";
import { Desk } from "./desk.js";
import { createEffect, type Effect, type EffectDefinition } from "./effect.js";
import { Journal } from "./journal.js";
import { Onward, ONWARD_KIND } from "./onward.js";
import { Undoer } from "./undoer.js";

export interface LedgerOptions extends ObserverOptions, QuestionOptions {
  /** Who you are to your buyers: receipts are issued under this. */
  issuer: string;
  signer: Signer;
  /** Older public keys, whose receipts may still be asked for. */
  retiredKeys?: Keys;
  /** The delegator that an A2A caller speaks for. The default is the authenticated user's name. */
  delegatorOf?: (context: ServerCallContext) => string | undefined | Promise<string | undefined>;
  /** Takes an unauthenticated caller's word for who it is. Anyone can then undo anyone's work. */
  trustMessage?: boolean;
  /** How long a cancel or compensate waits for the receipt before it answers `pending`: 2 seconds. */
  answerWithinMs?: number;
  /** The scopes that each operation needs, for the card: `{ cancel: ["tasks:cancel"] }`. */
  scopes?: Record<string, string[]>;
  /** Unix milliseconds. */
  clock?: () => number;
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

const userName = ({ user }: ServerCallContext): string | undefined =>
  user?.isAuthenticated ? user.userName : undefined;

/** The supplier's side: records each effect, undoes cancelled work, and signs a receipt for it. */
export class Ledger {
  /** @internal */
  readonly desk: Desk;
  readonly #options: LedgerOptions;
  readonly #undoer: Undoer;
  readonly #worker: Worker;

  /** `store` is the path of a SQLite file, a postgresql:// URL, or a `Store`. */
  constructor(store: string | Store, options: LedgerOptions) {
    checkNames("a ledger's options", options, OPTIONS);
    const { issuer, signer, clock = Date.now } = options;
    const database = new Database(store);
    const observer = new Observer(options);
    const journal = new Journal(database, clock, observer, (wakeAt) => this.#worker.expect(wakeAt));
    this.#options = options;
    this.#undoer = new Undoer(journal, observer, issuer, signer);
    this.#worker = new Worker(this.#undoer, database, clock, observer);
    this.desk = new Desk(journal, observer, this.#undoer, options);
  }

  /** Defines an effect. Define each one before `run`, in every process that shares the store. */
  effect<Value, Result>(
    kind: string,
    definition: EffectDefinition<Value, Result>,
  ): Effect<Value, Result> {
    checkNames("an effect's members", definition, DEFINITION);
    this.#undoer.define(kind, definition);
    return createEffect(this.desk.journal, this.desk.observer, kind, definition);
  }

  /**
   * Defines the effect of delegating further through `gate`. Run both workers.
   *
   * A child can be undone until its parent has stood completed for `acceptAfterMs`: an hour. It is
   * then paid for, and a later request to undo the parent gets a `partial` receipt.
   */
  onward(gate: Gate, options: { acceptAfterMs?: number } = {}): Onward {
    checkNames("the options", options, { acceptAfterMs: true });
    const { acceptAfterMs = 3_600_000 } = options;
    const onward = new Onward(this.desk.journal, this.desk.observer, gate, acceptAfterMs);
    this.#undoer.define(ONWARD_KIND, onward);
    this.#worker.repeat({ name: "accepting delegations", run: () => onward.acceptStanding() });
    return onward;
  }

  /** A copy of the card that declares the compensation extension. */
  async advertise(card: AgentCard): Promise<AgentCard> {
    const entry = AgentExtension.fromJSON(await this.extension());
    const others = card.capabilities?.extensions.filter(({ uri }) => uri !== entry.uri) ?? [];
    return { ...card, capabilities: { ...card.capabilities, extensions: [...others, entry] } };
  }

  /** @internal */
  async extension(): Promise<JsonObject> {
    const { issuer, signer, retiredKeys, scopes } = this.#options;
    const keys = [signer.publicJwk, ...(retiredKeys ? evidence.publicKeys(retiredKeys).keys : [])];
    return ledger.advertise(await this.desk.journal.home(), issuer, { keys }, { scopes });
  }

  /** Runs an executor under the fence. Give the result to the SDK's request handler. */
  wrap(executor: Executor): AgentExecutor {
    return new GuardedExecutor(this.desk, executor, this.#options);
  }

  /** Takes cancels and compensation for that request handler. Serve the result in its place. */
  guard(handler: A2ARequestHandler): A2ARequestHandler {
    return new GuardedHandler(this.desk, handler, this.#options.delegatorOf ?? userName);
  }

  /** The worker: undoes, reads back and signs, across restarts, until `signal` or `close`. */
  run(signal?: AbortSignal): Promise<void> {
    return this.#worker.run(signal);
  }

  /** In place of `run`, from an alarm or a cron job: does what is due, and gives the next wake-up. */
  runDue(): Promise<number | undefined> {
    return this.#worker.runDue();
  }

  /** Stops the worker, and closes a store that the ledger opened. */
  async close(): Promise<void> {
    await Promise.all([this.#worker.stop(), this.desk.close()]);
    await this.desk.journal.database.close();
  }
}
