// The engine's host: what the running commands of one gate or ledger share.

import { errorFor, NotAllowed, type Options } from "../core/index.js";
import type { Action, Answer, Config, Input, Job } from "../core/step.js";
import type { Signer } from "../keys.js";
import { Observer, type ObserverOptions } from "../observer.js";
import { sleep, within } from "../waiting.js";
import { Command, type Ending, type Given } from "./command.js";
import { CredentialSources, type CredentialsCallback } from "./credentials.js";
import type { Body, Fetch } from "./http.js";
import { Jobs } from "./jobs.js";
import { Signals } from "./signals.js";
import { Storage, type AnyStore } from "./storage.js";

export interface HostOptions extends ObserverOptions {
  /** Which side this is, and its settings. */
  side: Omit<Config, "store">;
  clock?: (() => number) | undefined;
  fetch?: Fetch | undefined;
  credentials?: CredentialsCallback | undefined;
  signer?: Signer;
  webhookSecret?: string | undefined;
  /** Performs the actions that run the user's own functions, which differ by side. */
  perform?: (action: Action, command: Command) => Promise<Answer>;
}

const SHUTDOWN_GRACE_MS = 2000;
const STEPS_BETWEEN_PAUSES = 200;

export class Host {
  readonly options: HostOptions;
  readonly config: Config;
  readonly clock: () => number;
  readonly fetch: Fetch;
  readonly observer: Observer;
  readonly storage: Storage;
  readonly credentials: CredentialSources;
  readonly signals = new Signals();
  readonly streams = new Set<Body>();
  readonly jobs = new Jobs((job) => this.#startJob(job));
  readonly #running = new Set<Command>();
  #worker: { command: Command; stopped: Promise<unknown> } | undefined;
  #isClosed = false;
  #steps = 0;
  #pause: Promise<void> | undefined;

  constructor(store: string | AnyStore, options: HostOptions) {
    this.options = options;
    this.clock = options.clock ?? Date.now;
    this.fetch = options.fetch ?? ((url, init) => globalThis.fetch(url, init));
    this.observer = new Observer(options);
    this.storage = new Storage(store, this.clock);
    this.credentials = new CredentialSources(options.credentials);
    this.config = { ...options.side, store: this.storage.config };
  }

  /** Runs a command, and gives its reply or throws its error. It may go on after either. */
  async run<Reply>(command: Options, given: Given = {}): Promise<Reply> {
    const { reply, error, thrown } = await this.attempt(command, given);
    if (!error) return reply as Reply;
    throw ((error.code === "callback_failed" && thrown) || errorFor(error)) as Error;
  }

  /** As `run`, but gives the engine's refusal as it is. */
  async attempt(command: Options, given: Given = {}): Promise<Ending> {
    return this.#start({ command }, given).ending;
  }

  /** The worker, until `signal` or `close`. */
  async work(signal?: AbortSignal): Promise<void> {
    await this.#asWorker({ work: {} }, signal);
  }

  /** One pass of the worker. Gives the next wake-up, and tells the store of it. */
  async runDue(): Promise<number | undefined> {
    const reply = (await this.#asWorker({ run_due: {} })) as { due_at: number | null } | undefined;
    const dueAt = reply?.due_at ?? undefined;
    if (dueAt !== undefined) await this.storage.wakeBy(dueAt);
    return dueAt;
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    const reason = new NotAllowed("the store has been closed");
    for (const command of this.#running) command.leave(reason);
    await this.#stop(() => true, reason);
    await this.#worker?.stopped;
    await this.storage.close();
  }

  /** What the engine is told of this host. */
  state(): Input["host"] {
    return { has_worker: !!this.#worker, jobs: this.jobs.counts(), streams: this.streams.size };
  }

  /** SQLite answers without yielding, so a backlog would otherwise keep timers and sockets waiting. */
  pause(): Promise<void> | undefined {
    if (++this.#steps % STEPS_BETWEEN_PAUSES === 0) this.#pause = sleep(0);
    return this.#pause;
  }

  #start(first: Pick<Input, "command" | "next">, given: Given, job?: Job): Command {
    if (this.#isClosed) throw new NotAllowed("the store has been closed");
    const command = new Command(this, first, given, job);
    this.#running.add(command);
    void command.ended.then(() => this.#running.delete(command));
    return command;
  }

  #startJob(job: Job): void {
    if (!this.#isClosed) this.#start({ next: job.next }, {}, job);
  }

  async #asWorker(first: Options, signal?: AbortSignal): Promise<unknown> {
    if (this.#worker) throw new NotAllowed("the worker is already running");
    if (signal?.aborted || this.#isClosed) return undefined;
    const command = this.#start({ command: first }, { signal });
    const stopped = command.ended.then(async () => {
      this.#worker = undefined;
      if (command.hasLeft) await this.#stop((each) => each.isJob, signal?.reason);
    });
    this.#worker = { command, stopped };
    await stopped;
    if (command.hasLeft) return undefined;
    const { reply, error } = await command.ending;
    if (error) throw errorFor(error);
    return reply;
  }

  /** Gives these commands a little time to reply, and then cuts them off, which is only a crash. */
  async #stop(isChosen: (command: Command) => boolean, reason: unknown): Promise<void> {
    this.jobs.dropWaiting();
    const chosen = [...this.#running].filter(isChosen);
    const replied = Promise.allSettled(chosen.map(({ ending }) => ending));
    await within(SHUTDOWN_GRACE_MS, undefined, () => replied).catch(() => undefined);
    this.jobs.dropWaiting();
    for (const command of [...this.#running].filter(isChosen)) command.cut(reason);
  }
}
