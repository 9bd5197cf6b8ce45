// What the application hears: audit records, failures in the background, and OpenTelemetry.
import { HoldbackError } from "./core/index.js";
const SCOPE = "holdback";
/** The counter that each event adds to. */
const COUNTERS = {
    escalated: "holdback.escalations",
    late_commit: "holdback.late_effects",
};
let loading;
/** The API is an optional peer dependency, which bundlers know by the `try`. */
async function load() {
    try {
        return await import("@opentelemetry/api");
    }
    catch {
        return undefined;
    }
}
const otel = () => (loading ??= load());
/** Someone else's message may quote a credential; the error's kind cannot. */
export function kindOf(error) {
    if (error instanceof HoldbackError)
        return error.message;
    if (!(error instanceof Error))
        return "Error";
    const { code } = (error.cause ?? error);
    // PostgreSQL's codes are five digits and capitals.
    return typeof code === "string" && /^([A-Z_]{1,40}|[\dA-Z]{5})$/.test(code) ? code : error.name;
}
export class Observer {
    #options;
    constructor(options) {
        this.#options = options;
        void otel(); // Loaded now, so that the first span does not wait for it.
    }
    saved(record) {
        this.#announce(record).catch((error) => this.failed("onRecord", error));
    }
    async #announce(record) {
        const counter = COUNTERS[record.event];
        if (counter)
            void otel().then((api) => api?.metrics.getMeter(SCOPE).createCounter(counter).add(1));
        await this.#options.onRecord?.(record);
    }
    failed(what, cause) {
        const code = cause instanceof HoldbackError ? cause.code : "failed";
        this.#report(new HoldbackError(code, `${what} failed: ${kindOf(cause)}`, { cause }));
    }
    /** A line of the engine's log. `cause` is the user's exception, if that is what it is about. */
    log({ level, message, code }, cause) {
        if (level === "error" || cause !== undefined) {
            this.#report(new HoldbackError(code ?? "failed", message, { cause }));
        }
        else if (level === "warning") {
            console.warn(`holdback: ${message}`);
        }
    }
    #report(error) {
        const log = () => console.error(`holdback: ${error.message}`);
        Promise.resolve(error)
            .then(this.#options.onError ?? log)
            .catch(log);
    }
    /** The span `holdback.NAME`, whose attributes get the same prefix. */
    async span(name, about, body) {
        const api = await otel();
        if (!api)
            return body();
        const attributes = Object.fromEntries(Object.entries(about).map(([key, value]) => [`${SCOPE}.${key}`, value]));
        return api.trace
            .getTracer(SCOPE)
            .startActiveSpan(`${SCOPE}.${name}`, { attributes }, async (span) => {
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
    async gauge(delegator, read) {
        const meter = (await otel())?.metrics.getMeter(SCOPE);
        if (!meter)
            return () => undefined;
        const held = meter.createObservableGauge("holdback.held");
        const age = meter.createObservableGauge("holdback.unconfirmed.oldest_age", { unit: "s" });
        // A currency that is no longer held must read 0, not its last value.
        const currencies = new Set();
        const whose = { "holdback.delegator": delegator };
        const observe = async (result) => {
            const exposure = await read();
            for (const currency of Object.keys(exposure.held))
                currencies.add(currency);
            for (const currency of currencies) {
                result.observe(held, exposure.held[currency] ?? 0, { ...whose, currency });
            }
            result.observe(age, exposure.oldest_unconfirmed_age / 1000, whose);
        };
        meter.addBatchObservableCallback(observe, [held, age]);
        return () => meter.removeBatchObservableCallback(observe, [held, age]);
    }
}
