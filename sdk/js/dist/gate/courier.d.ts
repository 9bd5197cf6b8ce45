import { gate, type Action } from "../core/index.js";
import { type Fetch } from "../http.js";
import { type Observer } from "../observer.js";
import type { Book } from "./book.js";
import type { Keyring } from "./keyring.js";
import { type Line, type Protocol } from "./protocol.js";
export declare class Courier {
    #private;
    private readonly book;
    private readonly keyring;
    private readonly observer;
    private readonly fetch;
    readonly protocols: Map<string, Protocol<never, unknown>>;
    constructor(book: Book, keyring: Keyring, observer: Observer, fetch: Fetch);
    use(protocol: Protocol<never, unknown>): void;
    protocol({ protocol: name }: gate.View): Protocol<never, unknown>;
    /** Performs the actions of a step that the worker has saved. */
    perform({ view, actions }: gate.Step, signal: AbortSignal): Promise<void>;
    /** Performs a caller's `send` or `answer`, which goes on even if the caller stops waiting. */
    deliver(view: gate.View, action: Action, request: unknown): Promise<{
        view: gate.View;
        accepted: boolean;
    }>;
    /** Lends a line to the supplier for one answer. */
    ask<T>(view: gate.View, body: (line: Line) => Promise<T>, signal?: AbortSignal): Promise<T>;
    close(): Promise<void>;
}
