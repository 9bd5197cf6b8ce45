// Performs the gate's actions, and feeds their outcomes back.

import {
  gate,
  HoldbackError,
  InvalidInput,
  NotAllowed,
  TooLarge,
  type Action,
  type HttpRequest,
} from "../core/index.js";
import { ANSWER_TIMEOUT_MS, answerOf, readBody, type Answer, type Fetch } from "../http.js";
import { kindOf, type Observer } from "../observer.js";
import { abortAfter, unlessAborted } from "../waiting.js";
import { Jobs } from "../worker.js";
import type { Book } from "./book.js";
import { authorized } from "./credentials.js";
import type { Keyring } from "./keyring.js";
import { hasEnded, type Line, type Protocol, type Sending } from "./protocol.js";

const isSend = ({ kind }: Action): boolean => kind === "send" || kind === "resend";

async function exchange(
  line: Line,
  { url, method, headers, body, credential }: HttpRequest,
): Promise<Answer> {
  const response = await line.fetch(url, { method, headers, body }, credential);
  return answerOf(response, await readBody(response));
}

export class Courier {
  readonly protocols = new Map<string, Protocol<never, unknown>>();
  readonly #inFlight = new Set<string>();
  readonly #calls = new Jobs();
  readonly #streams = new Jobs();

  constructor(
    private readonly book: Book,
    private readonly keyring: Keyring,
    private readonly observer: Observer,
    private readonly fetch: Fetch,
  ) {}

  use(protocol: Protocol<never, unknown>): void {
    for (const name of protocol.names) this.protocols.set(name, protocol);
  }

  protocol({ protocol: name }: gate.View): Protocol<never, unknown> {
    const protocol = this.protocols.get(name);
    if (!protocol) throw new NotAllowed(`this gate does not speak ${name}`);
    return protocol;
  }

  /** Performs the actions of a step that the worker has saved. */
  async perform({ view, actions }: gate.Step, signal: AbortSignal): Promise<void> {
    const outcomes = await Promise.allSettled(
      actions.map((action) =>
        this.#once(view, action, () =>
          action.kind === "resend"
            ? this.#resend(view.id, signal)
            : this.#carry(view, action, undefined, signal),
        ),
      ),
    );
    for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
  }

  /** Performs a caller's `send` or `answer`, which goes on even if the caller stops waiting. */
  deliver(
    view: gate.View,
    action: Action,
    request: unknown,
  ): Promise<{ view: gate.View; accepted: boolean }> {
    return this.#calls.start(async (signal) => {
      const carry = () => this.#carry(view, action, request, signal);
      const carried = await (isSend(action) ? this.#once(view, action, carry) : carry());
      return carried ?? { view, accepted: false };
    });
  }

  /** Lends a line to the supplier for one answer. */
  async ask<T>(
    view: gate.View,
    body: (line: Line) => Promise<T>,
    signal?: AbortSignal,
  ): Promise<T> {
    const hangUp = new AbortController();
    try {
      return await this.#within(view, hangUp, body, signal);
    } catch (error) {
      signal?.throwIfAborted();
      if (error instanceof HoldbackError) throw error;
      // The error itself may quote the peer, which may quote the token.
      throw new HoldbackError(
        "unreachable",
        `the ${view.task} task cannot be read: ${kindOf(error)}`,
      );
    } finally {
      hangUp.abort();
    }
  }

  async close(): Promise<void> {
    await this.#calls.stop();
    await this.#streams.stop(0);
  }

  /** The time limit and `signal` cover the first answer only, so that a stream can outlive it. */
  async #within<T>(
    view: gate.View,
    hangUp: AbortController,
    body: (line: Line) => Promise<T>,
    signal?: AbortSignal,
  ): Promise<T> {
    const { fetch, keyring, book } = this;
    const line: Line = {
      view,
      signal: hangUp.signal,
      async fetch(url, init, credential) {
        const credentials = await keyring.of(view, credential);
        return fetch(
          url,
          await authorized(credentials, credential, { ...init, signal: hangUp.signal }),
        );
      },
      async observe(body) {
        await book.apply(view.id, (state, now) => gate.observe(state, body, now));
      },
    };
    const callOff = abortAfter(hangUp, ANSWER_TIMEOUT_MS);
    try {
      signal?.throwIfAborted();
      return await unlessAborted(unlessAborted(body(line), hangUp.signal), signal);
    } finally {
      callOff();
    }
  }

  /** An action is handed out again while it stays due, even if its twin is still in flight. */
  async #once<T>(
    { id }: gate.View,
    action: Action,
    body: () => Promise<T>,
  ): Promise<T | undefined> {
    const surface =
      action.kind === "probe" ? JSON.stringify([action.request?.url, action.detail]) : "";
    const twin = `${isSend(action) ? "send" : action.kind} ${id} ${surface}`;
    if (this.#inFlight.has(twin)) return undefined;
    this.#inFlight.add(twin);
    try {
      return await body();
    } finally {
      this.#inFlight.delete(twin);
    }
  }

  async #resend(id: string, signal: AbortSignal): Promise<undefined> {
    const request: unknown = JSON.parse((await this.book.payload(id)).request);
    const step = await this.book.apply(id, gate.submit).catch((error: unknown) => {
      // The task was found, or the work revoked, since the action was handed out.
      if (!(error instanceof NotAllowed)) throw error;
    });
    if (step?.actions[0]) await this.#carry(step.view, step.actions[0], request, signal);
  }

  #carry(
    view: gate.View,
    action: Action,
    request: unknown,
    signal: AbortSignal,
  ): Promise<{ view: gate.View; accepted: boolean } | undefined> {
    const attributes = { id: view.id, supplier: view.supplier, action: action.kind };
    return this.observer.span("action", attributes, async () => {
      const hangUp = new AbortController();
      let streaming = false;
      try {
        const attempt = (line: Line) => this.#attempt(line, action, request);
        const { answer, accepted, updates } = await this.#within(
          view,
          hangUp,
          attempt,
          signal,
        ).catch((error: unknown): Sending => {
          // Shutting down says nothing about the peer. The action will be handed out again.
          signal.throwIfAborted();
          return { answer: { body: kindOf(error) }, accepted: false };
        });
        const step = await this.#reply(view.id, { ...answer, ticket: action.ticket });
        if (updates && step.view.taskId !== undefined) {
          streaming = true;
          this.#follow(view.id, updates, hangUp);
        }
        return { view: step.view, accepted };
      } finally {
        if (!streaming) hangUp.abort();
      }
    });
  }

  async #attempt(line: Line, action: Action, request: unknown): Promise<Sending> {
    const protocol = this.protocol(line.view);
    if (request !== undefined) return protocol.send(line, action, request);
    if (action.request) return { answer: await exchange(line, action.request), accepted: true };
    if (!protocol.perform) throw new NotAllowed(`this package cannot perform ${action.kind}`);
    return { answer: await protocol.perform(line, action), accepted: true };
  }

  async #reply(id: string, outcome: gate.Outcome): Promise<gate.Step> {
    try {
      return await this.book.apply(id, (state, now) => gate.reply(state, outcome, now));
    } catch (error) {
      if (!(error instanceof InvalidInput || error instanceof TooLarge)) throw error;
      const silence = { ticket: outcome.ticket, body: error.message };
      return this.book.apply(id, (state, now) => gate.reply(state, silence, now));
    }
  }

  /** Reads a stream until it ends, or until the task is seen to end by any other means. */
  #follow(id: string, updates: AsyncIterable<string>, hangUp: AbortController): void {
    const read = async (): Promise<void> => {
      for await (const body of updates) {
        await this.book.apply(id, (state, now) => gate.observe(state, body, now));
      }
    };
    const isOver = async (): Promise<true | undefined> => {
      const view = gate.inspect((await this.book.require(id)).state, this.book.clock());
      return hasEnded(view.task) || view.obligation === "closed" || undefined;
    };
    void this.#streams.start(async (signal) => {
      signal.addEventListener("abort", () => hangUp.abort());
      // In Node, aborting a response just as it ends can leave its reader waiting for ever.
      const both = [
        unlessAborted(read(), hangUp.signal),
        this.book.changes.until(id, isOver, { signal: hangUp.signal }, 5000),
      ];
      // A broken stream loses nothing, because polling is still due.
      await Promise.race(both).catch(() => undefined);
      hangUp.abort();
      await Promise.allSettled(both);
    });
  }
}
