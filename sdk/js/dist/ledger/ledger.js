import { AgentExtension } from "@a2a-js/sdk";
import { GuardedExecutor } from "../a2a/executor.js";
import { GuardedHandler } from "../a2a/handler.js";
import { InvalidInput, NotAllowed } from "../core/index.js";
import { Host } from "../host/host.js";
import { millis } from "../json.js";
import { publicKeys } from "../keys.js";
import { checkNames } from "../names.js";
import { createEffect, runHandler } from "./effect.js";
import { Onward } from "./onward.js";
const OPTIONS = {
    issuer: true,
    signer: true,
    retiredKeys: true,
    delegatorOf: true,
    trustMessage: true,
    answerWithinMs: true,
    scopes: true,
    clock: true,
    grantOf: true,
    skillOf: true,
    onRecord: true,
    onError: true,
};
const DEFINITION = {
    leaseMs: true,
    idempotent: true,
    apply: true,
    undo: true,
    verify: true,
};
/** The kind of effect that a chain's children have. */
const ONWARD_KIND = "delegation";
const userName = ({ user }) => user?.isAuthenticated ? user.userName : undefined;
/** The supplier's side: records each effect, undoes cancelled work, and signs a receipt for it. */
export class Ledger {
    #host;
    #options;
    #effects = new Map();
    #onward;
    /** `store` is the path of a SQLite file, a postgresql:// URL, or a store of your own. */
    constructor(store, options) {
        checkNames("a ledger's options", options, OPTIONS);
        const { issuer, signer, clock, onRecord, onError } = options;
        const ledger = {
            issuer,
            key: JSON.stringify(signer.publicJwk),
            retired_keys: publicKeys(options.retiredKeys),
            trust_message: options.trustMessage === true,
            answer_within: millis("answerWithinMs", options.answerWithinMs),
        };
        const perform = (action, command) => this.#perform(action, command);
        this.#host = new Host(store, { side: { ledger }, signer, perform, clock, onRecord, onError });
        this.#options = options;
    }
    /** @internal */
    get host() {
        return this.#host;
    }
    /** Defines an effect. Define each one before `run`, in every process that shares the store. */
    effect(kind, definition) {
        checkNames("an effect's members", definition, DEFINITION);
        this.#checkIsNew(kind);
        this.#effects.set(kind, definition);
        return createEffect(this.#host, kind, definition);
    }
    /**
     * Defines the effect of delegating further through `gate`. Run both workers.
     *
     * A child stays held until its parent has stood completed for `acceptAfterMs`: an hour. It is
     * then paid for, and a later request to undo the parent returns it.
     */
    onward(gate, options = {}) {
        checkNames("the options", options, { acceptAfterMs: true });
        this.#checkIsNew(ONWARD_KIND);
        const { config } = this.#host;
        const acceptAfter = millis("acceptAfterMs", options.acceptAfterMs) ?? 3_600_000;
        config.ledger = { ...config.ledger, accept_after: acceptAfter };
        return (this.#onward = new Onward(this.#host, gate));
    }
    /** A copy of the card that declares the compensation extension. */
    async advertise(card) {
        const entry = AgentExtension.fromJSON(await this.extension());
        const others = card.capabilities?.extensions.filter(({ uri }) => uri !== entry.uri) ?? [];
        return { ...card, capabilities: { ...card.capabilities, extensions: [...others, entry] } };
    }
    /** @internal */
    async extension() {
        const advertise = { scopes: this.#options.scopes };
        const { entry } = await this.#host.run({ supplier: { advertise } });
        return JSON.parse(entry);
    }
    /** Runs an executor under the fence. Give the result to the SDK's request handler. */
    wrap(executor) {
        return new GuardedExecutor(this.#host, executor, this.#options);
    }
    /** Takes cancels and compensation for that request handler. Serve the result in its place. */
    guard(handler) {
        return new GuardedHandler(this.#host, handler, this.#options.delegatorOf ?? userName);
    }
    /** The worker: undoes, reads back and signs, across restarts, until `signal` or `close`. */
    run(signal) {
        return this.#host.work(signal);
    }
    /** In place of `run`, from an alarm or a cron job: does what is due, and gives the next wake-up. */
    runDue() {
        return this.#host.runDue();
    }
    /** Stops the worker, and closes a store that the ledger opened. */
    close() {
        return this.#host.close();
    }
    #checkIsNew(kind) {
        if (this.#effects.has(kind) || (kind === ONWARD_KIND && this.#onward)) {
            throw new InvalidInput(`effect ${kind} is already defined`);
        }
    }
    async #perform({ handler, on_gate: onGate }, command) {
        if (handler) {
            return { handled: await runHandler(this.#effects.get(handler.kind), handler, command) };
        }
        if (onGate && this.#onward)
            return this.#onward.onGate(onGate.command, command);
        throw new NotAllowed("this ledger has no chain: call ledger.onward");
    }
}
