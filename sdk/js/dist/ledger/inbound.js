// The engine's commands about a server's inbound requests, for every protocol alike.
import { InvalidInput, NotAllowed, TooLarge, } from "../core/index.js";
export const parseAnswer = (text) => text ? JSON.parse(text) : undefined;
export class Inbound {
    host;
    #refusal;
    /** `refusal` makes the protocol's own error. */
    constructor(host, refusal) {
        this.host = host;
        this.#refusal = refusal;
    }
    /** `caller` gives the delegator that the request is authenticated as, if any. */
    async receive(caller, request) {
        const verdict = await this.#run(async () => ({
            receive: { caller: (await caller()) || undefined, request },
        }));
        if (verdict.refuse)
            throw this.#refusal(verdict.refuse.kind, verdict.refuse.message);
        return verdict;
    }
    admit({ delegator, envelope }, taskId) {
        return this.#run(async () => ({ admit: { delegator, envelope, task_id: taskId } }));
    }
    /** The extension's value for fenced work: its receipt if the undo is quick, or else `pending`. */
    async answer(work) {
        const reply = await this.#run(async () => ({ answer: { work } }));
        return parseAnswer(reply.answer);
    }
    /** The caller hears of its own mistakes, and nothing of ours. */
    async #run(command) {
        try {
            return await this.host.run({ supplier: await command() });
        }
        catch (error) {
            if (error instanceof NotAllowed ||
                error instanceof InvalidInput ||
                error instanceof TooLarge) {
                throw this.#refusal("invalid", error.message);
            }
            this.host.observer.failed("a request to the ledger", error);
            throw this.#refusal("unavailable", "The ledger is unavailable.");
        }
    }
}
