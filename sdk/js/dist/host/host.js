// The engine's host: what the running commands of one gate or ledger share.
import { errorFor, NotAllowed } from "../core/index.js";
import { Observer } from "../observer.js";
import { sleep, within } from "../waiting.js";
import { Command } from "./command.js";
import { CredentialSources } from "./credentials.js";
import { Jobs } from "./jobs.js";
import { Signals } from "./signals.js";
import { Storage } from "./storage.js";
const SHUTDOWN_GRACE_MS = 2000;
const STEPS_BETWEEN_PAUSES = 200;
export class Host {
    options;
    config;
    clock;
    fetch;
    observer;
    storage;
    credentials;
    signals = new Signals();
    streams = new Set();
    jobs = new Jobs((job) => this.#startJob(job));
    #running = new Set();
    #worker;
    #isClosed = false;
    #steps = 0;
    #pause;
    constructor(store, options) {
        this.options = options;
        this.clock = options.clock ?? Date.now;
        this.fetch = options.fetch ?? ((url, init) => globalThis.fetch(url, init));
        this.observer = new Observer(options);
        this.storage = new Storage(store, this.clock);
        this.credentials = new CredentialSources(options.credentials);
        this.config = { ...options.side, store: this.storage.config };
    }
    /** Runs a command, and gives its reply or throws its error. It may go on after either. */
    async run(command, given = {}) {
        const { reply, error, thrown } = await this.attempt(command, given);
        if (!error)
            return reply;
        throw ((error.code === "callback_failed" && thrown) || errorFor(error));
    }
    /** As `run`, but gives the engine's refusal as it is. */
    async attempt(command, given = {}) {
        return this.#start({ command }, given).ending;
    }
    /** The worker, until `signal` or `close`. */
    async work(signal) {
        await this.#asWorker({ work: {} }, signal);
    }
    /** One pass of the worker. Gives the next wake-up, and tells the store of it. */
    async runDue() {
        const reply = (await this.#asWorker({ run_due: {} }));
        const dueAt = reply?.due_at ?? undefined;
        if (dueAt !== undefined)
            await this.storage.wakeBy(dueAt);
        return dueAt;
    }
    async close() {
        this.#isClosed = true;
        const reason = new NotAllowed("the store has been closed");
        for (const command of this.#running)
            command.leave(reason);
        await this.#stop(() => true, reason);
        await this.#worker?.stopped;
        await this.storage.close();
    }
    /** What the engine is told of this host. */
    state() {
        return { has_worker: !!this.#worker, jobs: this.jobs.counts(), streams: this.streams.size };
    }
    /** SQLite answers without yielding, so a backlog would otherwise keep timers and sockets waiting. */
    pause() {
        if (++this.#steps % STEPS_BETWEEN_PAUSES === 0)
            this.#pause = sleep(0);
        return this.#pause;
    }
    #start(first, given, job) {
        if (this.#isClosed)
            throw new NotAllowed("the store has been closed");
        const command = new Command(this, first, given, job);
        this.#running.add(command);
        void command.ended.then(() => this.#running.delete(command));
        return command;
    }
    #startJob(job) {
        if (!this.#isClosed)
            this.#start({ next: job.next }, {}, job);
    }
    async #asWorker(first, signal) {
        if (this.#worker)
            throw new NotAllowed("the worker is already running");
        if (signal?.aborted || this.#isClosed)
            return undefined;
        const command = this.#start({ command: first }, { signal });
        const stopped = command.ended.then(async () => {
            this.#worker = undefined;
            if (command.hasLeft)
                await this.#stop((each) => each.isJob, signal?.reason);
        });
        this.#worker = { command, stopped };
        await stopped;
        if (command.hasLeft)
            return undefined;
        const { reply, error } = await command.ending;
        if (error)
            throw errorFor(error);
        return reply;
    }
    /** Gives these commands a little time to reply, and then cuts them off, which is only a crash. */
    async #stop(isChosen, reason) {
        this.jobs.dropWaiting();
        const chosen = [...this.#running].filter(isChosen);
        const replied = Promise.allSettled(chosen.map(({ ending }) => ending));
        await within(SHUTDOWN_GRACE_MS, undefined, () => replied).catch(() => undefined);
        this.jobs.dropWaiting();
        for (const command of [...this.#running].filter(isChosen))
            command.cut(reason);
    }
}
