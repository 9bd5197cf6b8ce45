// What the application hears: audit records, failures in the background, and OpenTelemetry.

import type * as Otel from "@opentelemetry/api";
import { HoldbackError, type AuditRecord } from "./core/index.js";
import type { Log } from "./core/step.js";

export interface ObserverOptions {
  /** Called with each audit record once it is saved. Its failure harms nothing. */
  onRecord?: ((record: AuditRecord) => unknown) | undefined;
  /** Called with each failure that has no caller to throw to. By default its message is logged. */
  onError?: ((error: Error) => unknown) | undefined;
}

export interface Exposure {
  held: Record<string, number>;
  oldest_unconfirmed_age: number;
}

/** Spelled out, so that the package's types need no optional dependency. */
interface Span {
  setAttribute(name: string, value: string): unknown;
}

const SCOPE = "holdback";

/** The counter that each event adds to. */
const COUNTERS: Record<string, string | undefined> = {
  escalated: "holdback.escalations",
  late_commit: "holdback.late_effects",
};

let loading: Promise<typeof Otel | undefined> | undefined;

/** The API is an optional peer dependency, which bundlers know by the `try`. */
async function load(): Promise<typeof Otel | undefined> {
  try {
    return await import("@opentelemetry/api");
  } catch {
    return undefined;
  }
}

const otel = (): Promise<typeof Otel | undefined> => (loading ??= load());

/** Someone else's message may quote a credential; the error's kind cannot. */
export function kindOf(error: unknown): string {
  if (error instanceof HoldbackError) return error.message;
  if (!(error instanceof Error)) return "Error";
  const { code } = (error.cause ?? error) as { code?: unknown };
  // PostgreSQL's codes are five digits and capitals.
  return typeof code === "string" && /^([A-Z_]{1,40}|[\dA-Z]{5})$/.test(code) ? code : error.name;
}

export class Observer {
  readonly #options: ObserverOptions;

  constructor(options: ObserverOptions) {
    this.#options = options;
    void otel(); // Loaded now, so that the first span does not wait for it.
  }

  saved(record: AuditRecord): void {
    this.#announce(record).catch((error: unknown) => this.failed("onRecord", error));
  }

  async #announce(record: AuditRecord): Promise<void> {
    const counter = COUNTERS[record.event];
    if (counter)
      void otel().then((api) => api?.metrics.getMeter(SCOPE).createCounter(counter).add(1));
    await this.#options.onRecord?.(record);
  }

  failed(what: string, cause: unknown): void {
    const code = cause instanceof HoldbackError ? cause.code : "failed";
    this.#report(new HoldbackError(code, `${what} failed: ${kindOf(cause)}`, { cause }));
  }

  /** A line of the engine's log. `cause` is the user's exception, if that is what it is about. */
  log({ level, message, code }: Log, cause: unknown): void {
    if (level === "error" || cause !== undefined) {
      this.#report(new HoldbackError(code ?? "failed", message, { cause }));
    } else if (level === "warning") {
      console.warn(`holdback: ${message}`);
    }
  }

  #report(error: HoldbackError): void {
    const log = (): void => console.error(`holdback: ${error.message}`);
    Promise.resolve(error)
      .then(this.#options.onError ?? log)
      .catch(log);
  }

  /** The span `holdback.NAME`, whose attributes get the same prefix. */
  async span<T>(
    name: string,
    about: Record<string, string>,
    body: (span?: Span) => Promise<T>,
  ): Promise<T> {
    const api = await otel();
    if (!api) return body();
    const attributes = Object.fromEntries(
      Object.entries(about).map(([key, value]) => [`${SCOPE}.${key}`, value]),
    );
    return api.trace
      .getTracer(SCOPE)
      .startActiveSpan(`${SCOPE}.${name}`, { attributes }, async (span) => {
        try {
          return await body(span);
        } catch (error) {
          span.setStatus({ code: api.SpanStatusCode.ERROR, message: kindOf(error) });
          throw error;
        } finally {
          span.end();
        }
      });
  }

  /** Reports the gauges until the function that it gives is called. */
  async gauge(delegator: string, read: () => Promise<Exposure>): Promise<() => void> {
    const meter = (await otel())?.metrics.getMeter(SCOPE);
    if (!meter) return () => undefined;
    const held = meter.createObservableGauge("holdback.held");
    const age = meter.createObservableGauge("holdback.unconfirmed.oldest_age", { unit: "s" });
    // A currency that is no longer held must read 0, not its last value.
    const currencies = new Set<string>();
    const whose = { "holdback.delegator": delegator };
    const observe = async (result: Otel.BatchObservableResult): Promise<void> => {
      const exposure = await read();
      for (const currency of Object.keys(exposure.held)) currencies.add(currency);
      for (const currency of currencies) {
        result.observe(held, exposure.held[currency] ?? 0, { ...whose, currency });
      }
      result.observe(age, exposure.oldest_unconfirmed_age / 1000, whose);
    };
    meter.addBatchObservableCallback(observe, [held, age]);
    return () => meter.removeBatchObservableCallback(observe, [held, age]);
  }
}
