import { AgentExtension } from "@a2a-js/sdk";
import { GuardedExecutor } from "../a2a/executor.js";
import { GuardedHandler } from "../a2a/handler.js";
import { evidence, ledger } from "../core/index.js";
import { checkNames } from "../names.js";
import { Observer } from "../observer.js";
import { Database } from "../store/database.js";
import { Worker } from "../worker.js";
import { Desk } from "./desk.js";
import { createEffect } from "./effect.js";
import { Journal } from "./journal.js";
import { Onward, ONWARD_KIND } from "./onward.js";
import { Undoer } from "./undoer.js";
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
const userName = ({ user }) => user?.isAuthenticated ? user.userName : undefined;
/** The supplier's side: records each effect, undoes cancelled work, and signs a receipt for it. */
export class Ledger {
    /** @internal */
    desk;
    #options;
    #undoer;
    #worker;
    /** `store` is the path of a SQLite file, a postgresql:// URL, or a `Store`. */
    constructor(store, options) {
        checkNames("a ledger's options", options, OPTIONS);
        const { issuer, signer, clock = Date.now } = options;
        const database = new Database(store);
        const observer = new Observer(options);
        const journal = new Journal(database, clock, observer, (wakeAt) => this.#worker.expect(wakeAt));
        this.#options = options;
        this.#undoer = new Undoer(journal, observer, issuer, signer);
        this.#worker = new Worker(this.#undoer, database, clock, observer);
        this.desk = new Desk(journal, observer, this.#undoer, options);
    }
    /** Defines an effect. Define each one before `run`, in every process that shares the store. */
    effect(kind, definition) {
        checkNames("an effect's members", definition, DEFINITION);
        this.#undoer.define(kind, definition);
        return createEffect(this.desk.journal, this.desk.observer, kind, definition);
    }
    /**
     * Defines the effect of delegating further through `gate`. Run both workers.
     *
     * A child can be undone until its parent has stood completed for `acceptAfterMs`: an hour. It is
     * then paid for, and a later request to undo the parent gets a `partial` receipt.
     */
    onward(gate, options = {}) {
        checkNames("the options", options, { acceptAfterMs: true });
        const { acceptAfterMs = 3_600_000 } = options;
        const onward = new Onward(this.desk.journal, this.desk.observer, gate, acceptAfterMs);
        this.#undoer.define(ONWARD_KIND, onward);
        this.#worker.repeat({ name: "accepting delegations", run: () => onward.acceptStanding() });
        return onward;
    }
    /** A copy of the card that declares the compensation extension. */
    async advertise(card) {
        const entry = AgentExtension.fromJSON(await this.extension());
        const others = card.capabilities?.extensions.filter(({ uri }) => uri !== entry.uri) ?? [];
        return { ...card, capabilities: { ...card.capabilities, extensions: [...others, entry] } };
    }
    /** @internal */
    async extension() {
        const { issuer, signer, retiredKeys, scopes } = this.#options;
        const keys = [signer.publicJwk, ...(retiredKeys ? evidence.publicKeys(retiredKeys).keys : [])];
        return ledger.advertise(await this.desk.journal.home(), issuer, { keys }, { scopes });
    }
    /** Runs an executor under the fence. Give the result to the SDK's request handler. */
    wrap(executor) {
        return new GuardedExecutor(this.desk, executor, this.#options);
    }
    /** Takes cancels and compensation for that request handler. Serve the result in its place. */
    guard(handler) {
        return new GuardedHandler(this.desk, handler, this.#options.delegatorOf ?? userName);
    }
    /** The worker: undoes, reads back and signs, across restarts, until `signal` or `close`. */
    run(signal) {
        return this.#worker.run(signal);
    }
    /** In place of `run`, from an alarm or a cron job: does what is due, and gives the next wake-up. */
    runDue() {
        return this.#worker.runDue();
    }
    /** Stops the worker, and closes a store that the ledger opened. */
    async close() {
        await Promise.all([this.#worker.stop(), this.desk.close()]);
        await this.desk.journal.database.close();
    }
}
