import type { Job } from "../core/step.js";

/** Whose turn it is among the engine's jobs: one for each key, and `share` for each group. */
export class Jobs {
  readonly #keys = new Set<string>();
  readonly #groups = new Map<string, { running: number; waiting: Job[] }>();
  readonly #start: (job: Job) => void;

  constructor(start: (job: Job) => void) {
    this.#start = start;
  }

  /** How many each group has, running or waiting. */
  counts(): Record<string, number> {
    const groups = [...this.#groups];
    return Object.fromEntries(groups.map(([name, it]) => [name, it.running + it.waiting.length]));
  }

  add(job: Job): void {
    if (this.#keys.has(job.key)) return;
    this.#keys.add(job.key);
    const group = this.#groups.get(job.group) ?? { running: 0, waiting: [] };
    this.#groups.set(job.group, group);
    if (group.running >= job.share) return void group.waiting.push(job);
    group.running++;
    this.#start(job);
  }

  /** Frees a running job's key, and passes its turn on. */
  end(job: Job): void {
    this.#keys.delete(job.key);
    const group = this.#groups.get(job.group);
    const next = group?.waiting.shift();
    if (next) this.#start(next);
    else if (group && --group.running === 0) this.#groups.delete(job.group);
  }

  /** They are still due in the store. */
  dropWaiting(): void {
    for (const { waiting } of this.#groups.values()) {
      for (const { key } of waiting.splice(0)) this.#keys.delete(key);
    }
  }
}
