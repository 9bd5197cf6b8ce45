import { type AuditRecord } from "./core/index.js";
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
/** Someone else's message may quote a credential; the error's kind cannot. */
export declare function kindOf(error: unknown): string;
export declare class Observer {
    #private;
    constructor(options: ObserverOptions);
    saved(record: AuditRecord): void;
    failed(what: string, cause: unknown): void;
    /** A line of the engine's log. `cause` is the user's exception, if that is what it is about. */
    log({ level, message, code }: Log, cause: unknown): void;
    /** The span `holdback.NAME`, whose attributes get the same prefix. */
    span<T>(name: string, about: Record<string, string>, body: (span?: Span) => Promise<T>): Promise<T>;
    /** Reports the gauges until the function that it gives is called. */
    gauge(delegator: string, read: () => Promise<Exposure>): Promise<() => void>;
}
export {};
