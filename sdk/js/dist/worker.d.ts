import type { Observer } from "./observer.js";
import type { Database } from "./store/database.js";
/** How long a claimed row is hidden from other workers. */
export declare const CLAIM_MS = 5000;
export interface Job {
    /** For the report of its failure. */
    name: string;
    run: (signal: AbortSignal) => Promise<unknown>;
}
export interface Source {
    claim(now: number, limit: number): Promise<Job[]>;
    nextWake(now: number): Promise<number | undefined>;
}
/** Jobs in flight, which can be waited for and stopped together. */
export declare class Jobs {
    #private;
    get size(): number;
    start<T>(body: (signal: AbortSignal) => Promise<T>): Promise<T>;
    /** Gives the jobs `graceMs` to finish, then aborts the rest. */
    stop(graceMs?: number): Promise<void>;
}
export declare class Worker {
    #private;
    private readonly source;
    private readonly database;
    private readonly clock;
    private readonly observer;
    constructor(source: Source, database: Database, clock: () => number, observer: Observer);
    /** Adds work that no wake-up announces. It is done every few seconds. */
    repeat({ name, run }: Job): void;
    /** Hears of a wake-up that this process has saved. */
    expect(wakeAt: number): void;
    run(signal?: AbortSignal): Promise<void>;
    /** Works until nothing is due or in flight. Gives the next wake-up, and tells the store of it. */
    runDue(): Promise<number | undefined>;
    stop(): Promise<void>;
}
