// What the application hears: audit records, failures in the background, and OpenTelemetry.
import { HoldbackError } from "./core/index.js";
const SCOPE = "holdback";
let loading;
/** The API is an optional peer dependency. */
const otel = () => (loading ??= import("@opentelemetry/api").catch(() => undefined));
/** Someone else's message may quote a credential; the error's kind cannot. */
export function kindOf(error) {
    if (error instanceof HoldbackError)
        return error.message;
    if (!(error instanceof Error))
        return "Error";
    const { code } = (error.cause ?? error);
    return typeof code === "string" && /^[A-Z_]{1,40}$/.test(code) ? code : error.name;
}
export class Observer {
    #options;
    #counters;
    /** `counters` names the counter that each event adds to. */
    constructor(options, counters) {
        this.#options = options;
        this.#counters = counters;
        void otel(); // Loaded now, so that the first span does not wait for it.
    }
    saved(records) {
        for (const record of records) {
            this.#announce(record).catch((error) => this.failed("onRecord", error));
        }
    }
    async #announce(record) {
        const counter = this.#counters[record.event];
        if (counter)
            void otel().then((api) => api?.metrics.getMeter(SCOPE).createCounter(counter).add(1));
        await this.#options.onRecord?.(record);
    }
    failed(what, cause) {
        const code = cause instanceof HoldbackError ? cause.code : "failed";
        const error = new HoldbackError(code, `${what} failed: ${kindOf(cause)}`, { cause });
        const log = () => console.error(`holdback: ${error.message}`);
        Promise.resolve(error)
            .then(this.#options.onError ?? log)
            .catch(log);
    }
    async span(name, attributes, body) {
        const api = await otel();
        if (!api)
            return body();
        return api.trace.getTracer(SCOPE).startActiveSpan(name, { attributes }, async (span) => {
            try {
                return await body(span);
            }
            catch (error) {
                span.setStatus({ code: api.SpanStatusCode.ERROR, message: kindOf(error) });
                throw error;
            }
            finally {
                span.end();
            }
        });
    }
    /** Reports the gauges until the function that it gives is called. */
    async gauge(read) {
        const meter = (await otel())?.metrics.getMeter(SCOPE);
        if (!meter)
            return () => undefined;
        const held = meter.createObservableGauge("holdback.held");
        const age = meter.createObservableGauge("holdback.unconfirmed.oldest_age", { unit: "s" });
        // A currency that is no longer held must read 0, not its last value.
        const currencies = new Set();
        const observe = async (result) => {
            const exposure = await read();
            for (const currency of exposure.held.keys())
                currencies.add(currency);
            for (const currency of currencies) {
                result.observe(held, exposure.held.get(currency) ?? 0, { currency });
            }
            result.observe(age, exposure.oldestUnconfirmedSeconds);
        };
        meter.addBatchObservableCallback(observe, [held, age]);
        return () => meter.removeBatchObservableCallback(observe, [held, age]);
    }
}
