// How one command wakes another in this process. Other processes are heard by reading the store.

import { within } from "../waiting.js";

export class Signals {
  readonly #watches = new Map<string, Set<Watch>>();

  /** `dueAt` is when the signal matters, if not at once. */
  send(topic: string, dueAt: number | null): void {
    for (const watch of this.#watches.get(topic) ?? []) watch.hear(dueAt ?? -Infinity);
  }

  /** Has `watch` follow `topic` from now on, or with none stop. */
  follow(watch: Watch, topic: string | undefined): void {
    if (watch.topic === topic) return;
    if (watch.topic !== undefined) {
      const others = this.#watches.get(watch.topic);
      others?.delete(watch);
      if (others?.size === 0) this.#watches.delete(watch.topic);
    }
    watch.reset(topic);
    if (topic !== undefined) {
      this.#watches.set(topic, (this.#watches.get(topic) ?? new Set()).add(watch));
    }
  }
}

/** One command's ear. A signal that comes between two waits is kept for the second. */
export class Watch {
  topic: string | undefined;
  #dueAt = Infinity;
  #onSignal: (() => void) | undefined;

  reset(topic: string | undefined): void {
    this.topic = topic;
    this.#dueAt = Infinity;
  }

  hear(dueAt: number): void {
    this.#dueAt = Math.min(this.#dueAt, dueAt);
    this.#onSignal?.();
  }

  /** Resolves on a signal that matters before `time`. Only the latest call ever does. */
  signalled(time = Infinity): Promise<void> {
    return new Promise((resolve) => {
      this.#onSignal = () => this.#dueAt < time && resolve();
      this.#onSignal();
    });
  }

  /** Waits for `ms`, or for a signal that matters before `time`. Rejects if `stop` aborts. */
  async sleep(ms: number, time: number, stop: AbortSignal): Promise<void> {
    await within(ms, stop, () => this.signalled(time)).catch(() => stop.throwIfAborted());
    this.#dueAt = Infinity;
  }
}
