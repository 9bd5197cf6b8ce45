// Performs the gate's actions, and feeds their outcomes back.
import { gate, HoldbackError, InvalidInput, NotAllowed, TooLarge, } from "../core/index.js";
import { ANSWER_TIMEOUT_MS, answerOf, readBody } from "../http.js";
import { kindOf } from "../observer.js";
import { abortAfter, unlessAborted } from "../waiting.js";
import { Jobs } from "../worker.js";
import { authorized } from "./credentials.js";
import { hasEnded } from "./protocol.js";
const isSend = ({ kind }) => kind === "send" || kind === "resend";
async function exchange(line, { url, method, headers, body, credential }) {
    const response = await line.fetch(url, { method, headers, body }, credential);
    return answerOf(response, await readBody(response));
}
export class Courier {
    book;
    keyring;
    observer;
    fetch;
    protocols = new Map();
    #inFlight = new Set();
    #calls = new Jobs();
    #streams = new Jobs();
    constructor(book, keyring, observer, fetch) {
        this.book = book;
        this.keyring = keyring;
        this.observer = observer;
        this.fetch = fetch;
    }
    use(protocol) {
        for (const name of protocol.names)
            this.protocols.set(name, protocol);
    }
    protocol({ protocol: name }) {
        const protocol = this.protocols.get(name);
        if (!protocol)
            throw new NotAllowed(`this gate does not speak ${name}`);
        return protocol;
    }
    /** Performs the actions of a step that the worker has saved. */
    async perform({ view, actions }, signal) {
        const outcomes = await Promise.allSettled(actions.map((action) => this.#once(view, action, () => action.kind === "resend"
            ? this.#resend(view.id, signal)
            : this.#carry(view, action, undefined, signal))));
        for (const outcome of outcomes)
            if (outcome.status === "rejected")
                throw outcome.reason;
    }
    /** Performs a caller's `send` or `answer`, which goes on even if the caller stops waiting. */
    deliver(view, action, request) {
        return this.#calls.start(async (signal) => {
            const carry = () => this.#carry(view, action, request, signal);
            const carried = await (isSend(action) ? this.#once(view, action, carry) : carry());
            return carried ?? { view, accepted: false };
        });
    }
    /** Lends a line to the supplier for one answer. */
    async ask(view, body, signal) {
        const hangUp = new AbortController();
        try {
            return await this.#within(view, hangUp, body, signal);
        }
        catch (error) {
            signal?.throwIfAborted();
            if (error instanceof HoldbackError)
                throw error;
            // The error itself may quote the peer, which may quote the token.
            throw new HoldbackError("unreachable", `the ${view.task} task cannot be read: ${kindOf(error)}`);
        }
        finally {
            hangUp.abort();
        }
    }
    async close() {
        await this.#calls.stop();
        await this.#streams.stop(0);
    }
    /** The time limit and `signal` cover the first answer only, so that a stream can outlive it. */
    async #within(view, hangUp, body, signal) {
        const { fetch, keyring, book } = this;
        const line = {
            view,
            signal: hangUp.signal,
            async fetch(url, init, credential) {
                const credentials = await keyring.of(view, credential);
                return fetch(url, await authorized(credentials, credential, { ...init, signal: hangUp.signal }));
            },
            async observe(body) {
                await book.apply(view.id, (state, now) => gate.observe(state, body, now));
            },
        };
        const callOff = abortAfter(hangUp, ANSWER_TIMEOUT_MS);
        try {
            signal?.throwIfAborted();
            return await unlessAborted(unlessAborted(body(line), hangUp.signal), signal);
        }
        finally {
            callOff();
        }
    }
    /** An action is handed out again while it stays due, even if its twin is still in flight. */
    async #once({ id }, action, body) {
        const surface = action.kind === "probe" ? JSON.stringify([action.request?.url, action.detail]) : "";
        const twin = `${isSend(action) ? "send" : action.kind} ${id} ${surface}`;
        if (this.#inFlight.has(twin))
            return undefined;
        this.#inFlight.add(twin);
        try {
            return await body();
        }
        finally {
            this.#inFlight.delete(twin);
        }
    }
    async #resend(id, signal) {
        const request = JSON.parse((await this.book.payload(id)).request);
        const step = await this.book.apply(id, gate.submit).catch((error) => {
            // The task was found, or the work revoked, since the action was handed out.
            if (!(error instanceof NotAllowed))
                throw error;
        });
        if (step?.actions[0])
            await this.#carry(step.view, step.actions[0], request, signal);
    }
    #carry(view, action, request, signal) {
        const attributes = { id: view.id, supplier: view.supplier, action: action.kind };
        return this.observer.span("action", attributes, async () => {
            const hangUp = new AbortController();
            let streaming = false;
            try {
                const attempt = (line) => this.#attempt(line, action, request);
                const { answer, accepted, updates } = await this.#within(view, hangUp, attempt, signal).catch((error) => {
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
            }
            finally {
                if (!streaming)
                    hangUp.abort();
            }
        });
    }
    async #attempt(line, action, request) {
        const protocol = this.protocol(line.view);
        if (request !== undefined)
            return protocol.send(line, action, request);
        if (action.request)
            return { answer: await exchange(line, action.request), accepted: true };
        if (!protocol.perform)
            throw new NotAllowed(`this package cannot perform ${action.kind}`);
        return { answer: await protocol.perform(line, action), accepted: true };
    }
    async #reply(id, outcome) {
        try {
            return await this.book.apply(id, (state, now) => gate.reply(state, outcome, now));
        }
        catch (error) {
            if (!(error instanceof InvalidInput || error instanceof TooLarge))
                throw error;
            const silence = { ticket: outcome.ticket, body: error.message };
            return this.book.apply(id, (state, now) => gate.reply(state, silence, now));
        }
    }
    /** Reads a stream until it ends, or until the task is seen to end by any other means. */
    #follow(id, updates, hangUp) {
        const read = async () => {
            for await (const body of updates) {
                await this.book.apply(id, (state, now) => gate.observe(state, body, now));
            }
        };
        const isOver = async () => {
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
