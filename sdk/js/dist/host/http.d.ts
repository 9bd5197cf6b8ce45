import type { Answer, Cause, Http } from "../core/step.js";
export type Fetch = (url: string, init: RequestInit) => Promise<Response>;
export declare const failed: (cause: Cause, why: string) => Answer;
/** A body, read as text in pieces of at most `limit` bytes. */
export declare class Body {
    #private;
    constructor({ body }: Request | Response, limit: number);
    /** All of it, or as much as the limit allows. */
    whole(): Promise<{
        body: string;
        truncated: boolean;
    }>;
    /** The next whole events. A wait that its caller gave up on is taken up by the next. */
    events(): Promise<Answer>;
    /** The answer of `events` has been used. */
    taken(): void;
    close(): void;
}
/** One command's requests, and the event stream that the latest of them may have left open. */
export declare class Requests {
    #private;
    /** `streams` is all that the host has open. */
    constructor(fetch: Fetch, streams: Set<Body>, stop: AbortSignal);
    send(request: Http, own: Record<string, string> | undefined, now: number): Promise<Answer>;
    /** `interrupted` resolves if the stream is wanted no more. */
    receive(timeoutMs: number, interrupted: Promise<void>): Promise<Answer>;
    close(): void;
}
