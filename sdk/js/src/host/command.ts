// One running command of the engine: the loop that is all of a host's logic.

import { engine, errorFor, NotAllowed, TooLarge } from "../core/index.js";
import type { Action, Answer, Failure, Input, Job, Notice, Step } from "../core/step.js";
import type { Signer } from "../keys.js";
import { kindOf } from "../observer.js";
import { sleep, TimeLimit, unlessAborted, within } from "../waiting.js";
import type { Credentials, InUse } from "./credentials.js";
import type { Host } from "./host.js";
import { failed, Requests } from "./http.js";
import { Watch } from "./signals.js";
import { hmac, sign } from "./signing.js";
import type { Rows } from "./storage.js";

/** What a caller gives with a command. */
export interface Given {
  credentials?: Credentials | undefined;
  signer?: Signer;
  /** The caller has gone. The command is dropped if it has saved nothing, or else when it sleeps. */
  signal?: AbortSignal | undefined;
  /** An effect's handler, bound to its value. */
  apply?: (context: { key: string; signal: AbortSignal }) => Promise<unknown>;
  /** Hears that the command has saved a hold. */
  onHeld?: (id: string) => void;
}

/** A command's reply or error, and the user's exception that led to it. */
export interface Ending {
  reply?: unknown;
  error?: Failure | undefined;
  thrown?: unknown;
}

type Position = Pick<Input, "command" | "next" | "answer">;

const CONFLICTS_BEFORE_BACKOFF = 3;
const LONGEST_BACKOFF_MS = 100;

export class Command {
  readonly given: Given;
  /** Rejects if the store fails, or the command is dropped. */
  readonly ending: Promise<Ending>;
  /** Nothing more of it runs. It never rejects. */
  readonly ended: Promise<void>;
  /** What the user's code threw in the latest action. The engine is told only its kind. */
  thrown: unknown;
  readonly #host: Host;
  readonly #job: Job | undefined;
  readonly #credentials: InUse;
  readonly #requests: Requests;
  readonly #watch = new Watch();
  readonly #left = new AbortController();
  readonly #cut = new AbortController();
  #settle!: { resolve(ending: Ending): void; reject(error: unknown): void };
  #hasReplied = false;
  #hasSaved = false;
  #ranHandler = false;
  #held: string | undefined;

  constructor(host: Host, first: Position, given: Given, job: Job | undefined) {
    this.given = given;
    this.#host = host;
    this.#job = job;
    this.#credentials = { given: given.credentials };
    this.#requests = new Requests(host.fetch, host.streams, this.#cut.signal);
    this.ending = new Promise((resolve, reject) => (this.#settle = { resolve, reject }));
    this.ending.catch(() => undefined);
    this.ended = this.#run(first);
  }

  get isJob(): boolean {
    return this.#job !== undefined;
  }

  get hasLeft(): boolean {
    return this.#left.signal.aborted;
  }

  /** Aborts when the host will wait for the command no longer. */
  get stop(): AbortSignal {
    return this.#cut.signal;
  }

  /** Drops it at its next sleep. */
  leave(reason: unknown): void {
    this.#left.abort(reason);
  }

  /** Drops it at once, though not in the middle of a commit. */
  cut(reason: unknown): void {
    this.#left.abort(reason);
    this.#cut.abort(reason);
  }

  readonly #callerLeft = (): void => {
    const reason: unknown = this.given.signal?.reason;
    if (this.#hasSaved) this.leave(reason);
    else this.cut(reason);
  };

  async #run(first: Position): Promise<void> {
    const { signal } = this.given;
    if (signal?.aborted) this.#callerLeft();
    signal?.addEventListener("abort", this.#callerLeft);
    try {
      for (let position = first; ;) {
        const step = await this.#commitStep(position);
        for (const notice of step.notices ?? []) this.#note(notice);
        if ("reply" in step || step.error) this.#reply(step);
        for (const job of step.jobs ?? []) this.#host.jobs.add(job);
        if (step.next === undefined) return;
        position = { next: step.next, answer: await this.#act(step) };
      }
    } catch (error) {
      if (!this.#finishTurn() && !this.hasLeft) this.#host.observer.failed(this.#name, error);
      this.#settle.reject(error);
    } finally {
      this.#host.signals.follow(this.#watch, undefined);
      this.#requests.close();
    }
  }

  /** Takes one step, as many times over as its reads and its conflicts need. */
  async #commitStep(position: Position): Promise<Step> {
    const { storage, signals, observer } = this.#host;
    let rows: Rows = {};
    for (let conflicts = 0, failures = 0; ;) {
      await this.#host.pause();
      this.stop.throwIfAborted();
      const step = this.#step(position, rows);
      if (step.watch !== undefined) signals.follow(this.#watch, step.watch);
      try {
        if (step.reads) {
          Object.assign(rows, await storage.read(step.reads));
          continue;
        }
        if (await this.#commit(step)) return step;
        // On a key-value store, every hold of one budget contends for its totals.
        if (++conflicts >= CONFLICTS_BEFORE_BACKOFF) {
          await sleep(Math.random() * Math.min(2 ** conflicts, LONGEST_BACKOFF_MS));
        }
      } catch (error) {
        if (step.retry_store_after === undefined || this.stop.aborted) throw error;
        if (failures++ === 0) observer.failed("the store", error);
        await sleep(step.retry_store_after, this.stop);
      }
      rows = {};
    }
  }

  #step(position: Position, rows: Rows): Step {
    const host = this.#host;
    const run = (answer: Answer | undefined): Step =>
      engine.run(host.config, { ...position, answer, rows, now: host.clock(), host: host.state() });
    try {
      return run(position.answer);
    } catch (error) {
      if (!(error instanceof TooLarge) || !position.answer) throw error;
      // An effect has committed, even if what it returned cannot be passed on.
      const { handled } = position.answer;
      return run(handled ? { handled: { returned: {} } } : failed("too_large", error.message));
    }
  }

  /** False on a conflict. */
  async #commit({ writes, notices = [] }: Step): Promise<boolean> {
    if (!writes) return true;
    this.#hasSaved = true;
    // The alarm comes first: one too many is harmless, and one too few strands a hold.
    const dueAt = Math.min(...notices.map(({ signal }) => signal?.due_at ?? Infinity));
    if (dueAt < Infinity) await this.#host.storage.wakeBy(dueAt);
    return this.#host.storage.commit(writes);
  }

  #note({ record, signal, remember, connected, sent, finished, log }: Notice): void {
    const { observer, signals, storage, credentials } = this.#host;
    if (record) observer.saved(record);
    if (signal) signals.send(signal.topic, signal.due_at);
    if (remember) storage.remember(remember);
    if (connected) credentials.connected(connected, this.#credentials);
    if (sent) credentials.sent(sent.id, sent.sent_token, this.#credentials);
    if (sent) this.#held = sent.id;
    if (sent) this.given.onHeld?.(sent.id);
    if (finished) credentials.forget(finished.id);
    // A handler fails by what it returns, too, and `onError` is where its author looks for that.
    if (log) observer.log(this.#ranHandler ? { ...log, level: "error" } : log, this.thrown);
  }

  #reply({ reply, error }: Step): void {
    if (!this.#finishTurn() && error) this.#host.observer.failed(this.#name, errorFor(error));
    this.#settle.resolve({ reply, error, thrown: this.thrown });
  }

  /** Ends a job's turn. True if a caller is still waiting to hear how the command ends. */
  #finishTurn(): boolean {
    if (this.#hasReplied) return false;
    this.#hasReplied = true;
    this.given.signal?.removeEventListener("abort", this.#callerLeft);
    if (this.#job) this.#host.jobs.end(this.#job);
    return !this.#job;
  }

  get #name(): string {
    return this.#job?.key.trim() ?? `following ${this.#held ?? "a task"}`;
  }

  async #act({ action, span }: Step): Promise<Answer | undefined> {
    if (!action) return undefined;
    this.#ranHandler = action.handler !== undefined;
    if (action.sleep) return this.#sleep(action.sleep.until, action.sleep.at_most);
    this.thrown = undefined;
    const perform = () => this.#perform(action);
    const answer = await (
      span ? this.#host.observer.span(span.name, span.attributes, perform) : perform()
    ).catch((error: unknown) => {
      this.thrown = error;
      return failed(error instanceof TimeLimit ? "timed_out" : "other", kindOf(error));
    });
    // Being cut off says nothing about the peer, so the engine does not hear of it.
    this.stop.throwIfAborted();
    return answer;
  }

  async #sleep(until: number | null, atMostMs: number): Promise<Answer> {
    const began = performance.now();
    const ms = Math.min((until ?? Infinity) - this.#host.clock(), atMostMs);
    await this.#watch.sleep(Math.max(Math.ceil(ms), 0), until ?? Infinity, this.#left.signal);
    return { woke: { slept: Math.round(performance.now() - began) } };
  }

  async #perform(action: Action): Promise<Answer> {
    const { options, credentials, clock } = this.#host;
    const signer = this.given.signer ?? options.signer;
    if (action.http) {
      const { found, given } = this.#credentials;
      const own = action.http.via === "supplier" ? (found ?? given)?.headers : undefined;
      return this.#requests.send(action.http, own, clock());
    }
    if (action.receive) {
      return this.#requests.receive(action.receive.timeout, this.#watch.signalled());
    }
    if (action.credentials) {
      const find = () => credentials.find(action.credentials, this.#credentials);
      return within(action.credentials.timeout, this.stop, find);
    }
    if (action.sign && signer) {
      return within(action.sign.timeout, this.stop, () => sign(signer, action.sign.input));
    }
    if (action.hmac && options.webhookSecret) return hmac(options.webhookSecret, action.hmac.input);
    if (options.perform) return unlessAborted(options.perform(action, this), this.stop);
    throw new NotAllowed(`this package cannot perform ${Object.keys(action).join()}`);
  }
}
