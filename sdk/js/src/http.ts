import { InvalidInput, TooLarge } from "./core/index.js";
import type { Outcome } from "./core/gate.js";

export const MESSAGE_LIMIT = 16 * 2 ** 20;
export const ANSWER_TIMEOUT_MS = 30_000;

export type Fetch = (url: string, init: RequestInit) => Promise<Response>;

/** What a peer said, unread; or, with no status, why it said nothing. */
export type Answer = Omit<Outcome, "ticket">;

/** A URL is stored and shown, so it may hold no password. */
export function httpUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !["http:", "https:"].includes(url.protocol) || url.username || url.password) {
    throw new InvalidInput(
      "a URL must start with https:// or http://, and hold no user or password",
    );
  }
  return url;
}

/** The same body, which fails once it has gone past the limit. */
export function bounded({ body }: Request | Response): ReadableStream<Uint8Array> | undefined {
  let size = 0;
  return body?.pipeThrough(
    new TransformStream<Uint8Array, Uint8Array>({
      transform(chunk, output) {
        size += chunk.length;
        if (size > MESSAGE_LIMIT)
          throw new TooLarge(`the message is over the limit of ${MESSAGE_LIMIT} bytes`);
        output.enqueue(chunk);
      },
    }),
  );
}

export const readBody = (message: Request | Response): Promise<string> =>
  new Response(bounded(message)).text();

export const answerOf = (response: Response, body: string): Answer => ({
  // A browser hides a redirect behind the status 0.
  status: response.status || undefined,
  body,
  challenge: response.headers.get("www-authenticate") ?? undefined,
});

export const isEventStream = (response: Response): boolean =>
  response.ok && (response.headers.get("content-type") ?? "").startsWith("text/event-stream");
