import { type AuditRecord } from "./core/index.js";
export interface ObserverOptions {
    /** Called with each audit record once it is saved. Its failure harms nothing. */
    onRecord?: (record: AuditRecord) => unknown;
    /** Called with each failure that has no caller to throw to. By default its message is logged. */
    onError?: (error: Error) => unknown;
}
export interface Exposure {
    held: Map<string, number>;
    oldestUnconfirmedSeconds: number;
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
    saved(records: readonly AuditRecord[]): void;
    failed(what: string, cause: unknown): void;
    /** The span `holdback.NAME`, whose attributes get the same prefix. */
    span<T>(name: string, about: Record<string, string>, body: (span?: Span) => Promise<T>): Promise<T>;
    /** Reports the gauges until the function that it gives is called. */
    gauge(delegator: string, read: () => Promise<Exposure>): Promise<() => void>;
}
export {};
