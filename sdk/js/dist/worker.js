// The loop that gates and ledgers share: claim what is due, do it, and sleep until more is.
import { NotAllowed } from "./core/index.js";
import { sleep } from "./waiting.js";
/** How long a claimed row is hidden from other workers. */
export const CLAIM_MS = 5000;
const CONCURRENCY = 64;
/** Other processes write to the store too, and cannot nudge this one. */
const LONGEST_SLEEP_MS = 1000;
const SHUTDOWN_GRACE_MS = 2000;
const CHORE_EVERY_MS = 2000;
/** Jobs in flight, which can be waited for and stopped together. */
export class Jobs {
    #running = new Map();
    get size() {
        return this.#running.size;
    }
    start(body) {
        const controller = new AbortController();
        const job = body(controller.signal).finally(() => this.#running.delete(job));
        this.#running.set(job, controller);
        return job;
    }
    /** Gives the jobs `graceMs` to finish, then aborts the rest. */
    async stop(graceMs = SHUTDOWN_GRACE_MS) {
        const finished = new AbortController();
        void Promise.allSettled(this.#running.keys()).then(() => finished.abort());
        await sleep(graceMs, finished.signal);
        while (this.#running.size > 0) {
            for (const controller of this.#running.values())
                controller.abort();
            await Promise.allSettled(this.#running.keys());
        }
    }
}
export class Worker {
    source;
    database;
    clock;
    observer;
    #jobs = new Jobs();
    /** When each is next due, on the monotonic clock. */
    #chores = new Map();
    #nudged = new AbortController();
    #sleepsUntil = Infinity;
    #loop;
    constructor(source, database, clock, observer) {
        this.source = source;
        this.database = database;
        this.clock = clock;
        this.observer = observer;
    }
    /** Adds work that no wake-up announces. It is done every few seconds. */
    repeat({ name, run }) {
        const again = () => this.#chores.set(chore, performance.now() + CHORE_EVERY_MS);
        const chore = { name, run: (signal) => run(signal).finally(again) };
        this.#chores.set(chore, 0);
    }
    /** Hears of a wake-up that this process has saved. */
    expect(wakeAt) {
        if (wakeAt < this.#sleepsUntil)
            this.#nudge();
    }
    run(signal) {
        return this.#exclusively(signal, async (stop) => {
            while (!stop.aborted) {
                const nudged = this.#rearm();
                let waitMs = LONGEST_SLEEP_MS;
                try {
                    const now = this.clock();
                    if (await this.#startDue(now))
                        continue;
                    const next = await this.source.nextWake(now);
                    if (next !== undefined)
                        waitMs = Math.min(waitMs, next - this.clock());
                }
                catch (error) {
                    this.observer.failed("reading the due work", error);
                }
                this.#sleepsUntil = this.clock() + waitMs;
                await sleep(Math.max(waitMs, 0), nudged);
            }
        });
    }
    /** Works until nothing is due or in flight. Gives the next wake-up, and tells the store of it. */
    async runDue() {
        let next;
        await this.#exclusively(undefined, async (stop) => {
            while (!stop.aborted) {
                const nudged = this.#rearm();
                const now = this.clock();
                if (await this.#startDue(now))
                    continue;
                if (this.#jobs.size > 0)
                    await sleep(LONGEST_SLEEP_MS, nudged);
                if (nudged.aborted || this.#jobs.size > 0)
                    continue;
                next = await this.source.nextWake(now);
                if (next !== undefined)
                    await this.database.wakeBy(next);
                return;
            }
        });
        return next;
    }
    async stop() {
        this.#loop?.stop.abort();
        await this.#loop?.done.catch(() => undefined);
    }
    async #exclusively(signal, loop) {
        if (this.#loop)
            throw new NotAllowed("the worker is already running");
        if (signal?.aborted)
            return;
        const stop = new AbortController();
        stop.signal.addEventListener("abort", () => this.#nudge());
        const abort = () => stop.abort();
        signal?.addEventListener("abort", abort);
        const done = loop(stop.signal).finally(async () => {
            signal?.removeEventListener("abort", abort);
            await this.#jobs.stop();
            this.#loop = undefined;
        });
        this.#loop = { stop, done };
        await done;
    }
    #nudge() {
        this.#nudged.abort();
    }
    #rearm() {
        this.#sleepsUntil = Infinity;
        if (this.#nudged.signal.aborted)
            this.#nudged = new AbortController();
        return this.#nudged.signal;
    }
    async #startDue(now) {
        const room = CONCURRENCY - this.#jobs.size;
        const jobs = room > 0 ? await this.source.claim(now, room) : [];
        for (const [chore, dueAt] of this.#chores) {
            if (dueAt <= performance.now() && this.#chores.delete(chore))
                jobs.push(chore);
        }
        for (const job of jobs) {
            void this.#jobs
                .start((signal) => job.run(signal).catch((error) => {
                if (!signal.aborted)
                    this.observer.failed(job.name, error);
            }))
                .then(() => this.#nudge());
        }
        // SQLite answers without yielding, so a backlog would otherwise keep timers and sockets waiting.
        if (jobs.length > 0)
            await sleep(0);
        return jobs.length > 0;
    }
}
