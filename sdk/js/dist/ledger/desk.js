// Takes a delegator's messages, whichever protocol brought them.
import { ledger, NotAllowed } from "../core/index.js";
import { Jobs } from "../worker.js";
import { ownerKey } from "./journal.js";
import { RunningWork } from "./work.js";
const ANSWER_WITHIN_MS = 2000;
const ANONYMOUS = "anonymous";
export class Desk {
    journal;
    observer;
    undoer;
    options;
    #undoing = new Jobs();
    constructor(journal, observer, undoer, options) {
        this.journal = journal;
        this.observer = observer;
        this.undoer = undoer;
        this.options = options;
    }
    /** Whom a caller speaks for. `claimed` is what its message says. */
    speaker(authenticated, claimed) {
        if (authenticated)
            return authenticated;
        if (this.options.trustMessage !== true)
            throw new NotAllowed("the caller is not authenticated as a delegator");
        return typeof claimed === "string" ? claimed : ANONYMOUS;
    }
    /** The message for the component. `envelope` is the extension's value, if there is one. */
    message(authenticated, envelope) {
        const delegator = this.speaker(authenticated, envelope?.delegator);
        return { delegator, envelope: JSON.stringify(envelope) };
    }
    asksCompensation(message) {
        return message.envelope !== undefined && ledger.locate(message).compensate;
    }
    /** `owner` is given for a message that names a task. */
    admit(message, owner = this.#locate(message)) {
        return this.journal.upsert(owner, (state, home, now) => ledger.admit(state, home, message, now));
    }
    start(owner) {
        return new RunningWork(this.journal, owner);
    }
    /** Raises the fence and starts the undo. False if the work has completed. */
    cancel({ delegator, id }, taskId) {
        return this.#fence({ delegator, taskId }, { delegator, id });
    }
    async #fence(message, owner) {
        const step = await this.journal.upsert(owner, (state, home, now) => ledger.fence(state, home, message, now));
        if (step.decision === "too_late")
            return false;
        this.#undoing
            .start((signal) => this.undoer.drive(owner, signal))
            .catch((error) => this.observer.failed(`undoing ${owner.id}`, error));
        return true;
    }
    /** The extension's value for a fenced state: its receipt if the undo is quick, else `pending`. */
    async answer(owner) {
        let view;
        const probe = async () => (view = await this.journal.inspect(owner)).phase !== "undoing" || undefined;
        const timeoutMs = this.options.answerWithinMs ?? ANSWER_WITHIN_MS;
        await this.journal.changes.until(ownerKey(owner), probe, { timeoutMs });
        return view?.answer;
    }
    async compensate(message) {
        const owner = this.#locate(message);
        await this.#fence(message, owner);
        return this.answer(owner);
    }
    close() {
        return this.#undoing.stop();
    }
    #locate(message) {
        return { delegator: message.delegator, id: ledger.locate(message).id };
    }
}
