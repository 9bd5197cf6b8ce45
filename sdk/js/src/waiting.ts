export interface WaitOptions {
  timeoutMs?: number | undefined;
  /** Ends the wait, and nothing else unless the terms had `revokeOnStop`. */
  signal?: AbortSignal | undefined;
}

/** A longer timer would fire at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Resolves after `ms`, or as soon as `signal` aborts. */
export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  if (signal?.aborted) return Promise.resolve();
  return new Promise((resolve) => {
    const wake = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, Math.min(ms, LONGEST_TIMER_MS));
    signal?.addEventListener("abort", wake);
  });
}

/** Rejects when `signal` aborts, and leaves `promise` to run on. */
export function unlessAborted<T>(promise: Promise<T>, signal?: AbortSignal): Promise<T> {
  if (!signal) return promise;
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason as Error);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    void promise.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

/** The reason of a signal whose time limit has passed. */
export class TimeLimit extends DOMException {
  constructor() {
    super("The time limit passed", "TimeoutError");
  }
}

/** Runs `body` with a signal that aborts after `ms`, or when `outer` does. */
export async function limited<T>(
  ms: number,
  outer: AbortSignal | undefined,
  body: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const limit = new AbortController();
  const follow = (): void => limit.abort(outer?.reason);
  const timer = setTimeout(() => limit.abort(new TimeLimit()), Math.min(ms, LONGEST_TIMER_MS));
  if (outer?.aborted) follow();
  outer?.addEventListener("abort", follow);
  try {
    return await body(limit.signal);
  } finally {
    clearTimeout(timer);
    outer?.removeEventListener("abort", follow);
  }
}

/** As `limited`, and rejects at that moment, whether or not `body` heeds its signal. */
export const within: typeof limited = (ms, outer, body) =>
  limited(ms, outer, (signal) => unlessAborted(body(signal), signal));
