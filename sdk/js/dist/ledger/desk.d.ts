import { ledger, type JsonObject } from "../core/index.js";
import type { Observer } from "../observer.js";
import { type Journal, type Owner } from "./journal.js";
import type { Undoer } from "./undoer.js";
import { RunningWork } from "./work.js";
export declare class Desk {
    #private;
    readonly journal: Journal;
    readonly observer: Observer;
    private readonly undoer;
    private readonly options;
    constructor(journal: Journal, observer: Observer, undoer: Undoer, options: {
        trustMessage?: boolean;
        answerWithinMs?: number;
    });
    /** Whom a caller speaks for. `claimed` is what its message says. */
    speaker(authenticated: string | undefined, claimed: unknown): string;
    /** The message for the component. `envelope` is the extension's value, if there is one. */
    message(authenticated: string | undefined, envelope: unknown): ledger.Message;
    asksCompensation(message: ledger.Message): boolean;
    /** `owner` is given for a message that names a task. */
    admit(message: ledger.Message, owner?: Owner): Promise<ledger.Step>;
    start(owner: Owner): RunningWork;
    /** Raises the fence and starts the undo. False if the work has completed. */
    cancel({ delegator, id }: Owner, taskId: string | undefined): Promise<boolean>;
    /** The extension's value for a fenced state: its receipt if the undo is quick, else `pending`. */
    answer(owner: Owner): Promise<JsonObject | undefined>;
    compensate(message: ledger.Message): Promise<JsonObject | undefined>;
    close(): Promise<void>;
}
