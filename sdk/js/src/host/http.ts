// One request, and its body or its event stream, within limits that hold after decompression.

import type { Answer, Cause, Http } from "../core/step.js";
import { kindOf } from "../observer.js";
import { TimeLimit, within } from "../waiting.js";

export type Fetch = (url: string, init: RequestInit) => Promise<Response>;

export const failed = (cause: Cause, why: string): Answer => ({ failed: { cause, why } });

/** The end of a server-sent event: two line endings, of any of the three kinds. */
const UP_TO_BLANK_LINE = /^[^]*(?:\n\n|[\r\n]\r\n?)/;

/** Codes that can only arise before there is a connection, in Node and in Bun. */
const UNCONNECTED =
  /^(UND_ERR_CONNECT_TIMEOUT|ConnectionRefused|FailedToOpenSocket|ERR_TLS_CERT_ALTNAME_INVALID|CERT_\w+|\w+_SELF_SIGNED_CERT|SELF_SIGNED_CERT_IN_CHAIN|UNABLE_TO_(GET_ISSUER_CERT\w*|VERIFY_LEAF_SIGNATURE))$/;

/** Whether it is certain that no byte left. Browsers and workerd never say. */
function neverConnected(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  if (error instanceof AggregateError) {
    return error.errors.length > 0 && error.errors.every(neverConnected);
  }
  const { code, syscall } = error as { code?: unknown; syscall?: unknown };
  return (
    syscall === "connect" ||
    syscall === "getaddrinfo" ||
    UNCONNECTED.test(String(code)) ||
    error.message.includes("client error (Connect)") || // Deno
    (error instanceof TypeError && neverConnected(error.cause))
  );
}

/**
 * When a connection breaks, Deno and Bun quietly repeat the request, which could order twice, and
 * then report only how the repeat fared. Deno cannot repeat a blob, and Bun repeats only on a
 * connection that it has reused. Bun also inflates a whole body before any of it can be counted.
 */
function initOf({ method, body }: Http, headers: Headers, signal: AbortSignal): RequestInit {
  const init: RequestInit = { method, headers, signal, redirect: "manual" };
  if (body !== null) init.body = "Deno" in globalThis ? new Blob([body]) : body;
  if (!("Bun" in globalThis)) return init;
  headers.set("accept-encoding", "identity");
  return Object.assign(init, { keepalive: false, decompress: false });
}

/** A body, read as text in pieces of at most `limit` bytes. */
export class Body {
  readonly #reader: ReadableStreamDefaultReader<Uint8Array> | undefined;
  readonly #decoder = new TextDecoder();
  readonly #limit: number;
  /** What has been read, and not yet given. */
  #text = "";
  #bytes = 0;
  #reading: Promise<Answer> | undefined;

  constructor({ body }: Request | Response, limit: number) {
    this.#reader = body?.getReader();
    this.#limit = limit;
  }

  /** All of it, or as much as the limit allows. */
  async whole(): Promise<{ body: string; truncated: boolean }> {
    while (this.#bytes <= this.#limit) {
      const piece = await this.#read();
      if (piece === undefined) return { body: this.#text, truncated: false };
      this.#text += piece;
    }
    this.close();
    return { body: this.#text, truncated: true };
  }

  /** The next whole events. A wait that its caller gave up on is taken up by the next. */
  events(): Promise<Answer> {
    return (this.#reading ??= this.#readEvents());
  }

  /** The answer of `events` has been used. */
  taken(): void {
    this.#reading = undefined;
  }

  close(): void {
    this.#reader?.cancel().catch(() => undefined);
  }

  async #readEvents(): Promise<Answer> {
    // Only the end of what came before is searched again, or one long event would take quadratic time.
    for (let tail = this.#text.slice(-2); this.#bytes <= this.#limit;) {
      const piece = await this.#read();
      if (piece === undefined) return { events: { body: this.#text, open: false } };
      const recent = tail + piece;
      const end = UP_TO_BLANK_LINE.exec(recent)?.[0].length;
      if (end !== undefined) {
        const [body, rest] = [this.#text + recent.slice(tail.length, end), recent.slice(end)];
        [this.#text, this.#bytes] = [rest, rest.length];
        return { events: { body, open: true } };
      }
      this.#text += piece;
      tail = recent.slice(-2);
    }
    return failed("too_large", `an event is over the limit of ${this.#limit} bytes`);
  }

  async #read(): Promise<string | undefined> {
    const { value } = (await this.#reader?.read()) ?? {};
    if (!value) return this.#decoder.decode() || undefined;
    const room = Math.max(this.#limit - this.#bytes, 0);
    this.#bytes += value.length;
    return this.#decoder.decode(value.subarray(0, room), { stream: true });
  }
}

/** One command's requests, and the event stream that the latest of them may have left open. */
export class Requests {
  readonly #fetch: Fetch;
  readonly #streams: Set<Body>;
  readonly #stop: AbortSignal;
  #stream: Body | undefined;

  /** `streams` is all that the host has open. */
  constructor(fetch: Fetch, streams: Set<Body>, stop: AbortSignal) {
    this.#fetch = fetch;
    this.#streams = streams;
    this.#stop = stop;
  }

  async send(request: Http, own: Record<string, string> | undefined, now: number): Promise<Answer> {
    const leftMs = (request.not_after ?? Infinity) - now;
    if (leftMs <= 0) return failed("not_started", "its time had passed");
    let headers: Headers;
    try {
      headers = new Headers(own);
      for (const [name, value] of request.headers) headers.set(name, value);
    } catch {
      return failed("not_started", "a header has a character that HTTP cannot carry");
    }
    try {
      return await within(Math.min(request.timeout, leftMs), this.#stop, (signal) =>
        this.#exchange(request, headers, signal),
      );
    } catch (error) {
      return failed(error instanceof TimeLimit ? "timed_out" : "other", kindOf(error));
    }
  }

  /** `interrupted` resolves if the stream is wanted no more. */
  async receive(timeoutMs: number, interrupted: Promise<void>): Promise<Answer> {
    const stream = this.#stream;
    if (!stream) return { events: { body: "", open: false } };
    const interruption = interrupted.then(() => failed("interrupted", "the task has ended"));
    const answer = await within(timeoutMs, this.#stop, () =>
      Promise.race([interruption, stream.events()]),
    );
    stream.taken();
    if (!answer.events?.open) this.close();
    return answer;
  }

  close(): void {
    if (!this.#stream) return;
    this.#stream.close();
    this.#streams.delete(this.#stream);
    this.#stream = undefined;
  }

  async #exchange(request: Http, headers: Headers, signal: AbortSignal): Promise<Answer> {
    let response: Response;
    try {
      response = await this.#fetch.call(undefined, request.url, initOf(request, headers, signal));
    } catch (error) {
      if (neverConnected(error)) return failed("not_started", `no connection (${kindOf(error)})`);
      throw error;
    }
    if (response.type === "opaqueredirect") return failed("other", "a redirect, of hidden status");

    const head = { status: response.status, headers: [...response.headers] };
    const body = new Body(response, request.limit);
    // A `fetch` of the user's own may not heed the signal.
    signal.addEventListener("abort", () => body.close());
    if (!/^\s*text\/event-stream/i.test(response.headers.get("content-type") ?? "")) {
      return { response: { ...head, ...(await body.whole()) } };
    }
    this.close();
    this.#streams.add((this.#stream = body));
    const first = await body.events();
    body.taken();
    if (!first.events?.open) this.close();
    return first.events ? { response: { ...head, ...first.events } } : first;
  }
}
