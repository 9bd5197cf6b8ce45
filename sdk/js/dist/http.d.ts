import type { Outcome } from "./core/gate.js";
export declare const MESSAGE_LIMIT: number;
export declare const ANSWER_TIMEOUT_MS = 30000;
export type Fetch = (url: string, init: RequestInit) => Promise<Response>;
/** What a peer said, unread; or, with no status, why it said nothing. */
export type Answer = Omit<Outcome, "ticket">;
/** A URL is stored and shown, so it may hold no password. */
export declare function httpUrl(text: string): URL;
/** The same body, which fails once it has gone past the limit. */
export declare function bounded({ body }: Request | Response): ReadableStream<Uint8Array> | undefined;
export declare const readBody: (message: Request | Response) => Promise<string>;
export declare const answerOf: (response: Response, body: string) => Answer;
export declare const isEventStream: (response: Response) => boolean;
