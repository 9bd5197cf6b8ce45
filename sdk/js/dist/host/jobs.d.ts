import type { Job } from "../core/step.js";
/** Whose turn it is among the engine's jobs: one for each key, and `share` for each group. */
export declare class Jobs {
    #private;
    constructor(start: (job: Job) => void);
    /** How many each group has, running or waiting. */
    counts(): Record<string, number>;
    add(job: Job): void;
    /** Frees a running job's key, and passes its turn on. */
    end(job: Job): void;
    /** They are still due in the store. */
    dropWaiting(): void;
}
