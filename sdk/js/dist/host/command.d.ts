import type { Failure, Input, Job } from "../core/step.js";
import type { Signer } from "../keys.js";
import type { Credentials } from "./credentials.js";
import type { Host } from "./host.js";
/** What a caller gives with a command. */
export interface Given {
    credentials?: Credentials | undefined;
    signer?: Signer;
    /** The caller has gone. The command is dropped if it has saved nothing, or else when it sleeps. */
    signal?: AbortSignal | undefined;
    /** An effect's handler, bound to its value. */
    apply?: (context: {
        key: string;
        signal: AbortSignal;
    }) => Promise<unknown>;
    /** Hears that the command has saved a hold. */
    onHeld?: (id: string) => void;
}
/** A command's reply or error, and the user's exception that led to it. */
export interface Ending {
    reply?: unknown;
    error?: Failure | undefined;
    thrown?: unknown;
}
type Position = Pick<Input, "command" | "next" | "answer">;
export declare class Command {
    #private;
    readonly given: Given;
    /** Rejects if the store fails, or the command is dropped. */
    readonly ending: Promise<Ending>;
    /** Nothing more of it runs. It never rejects. */
    readonly ended: Promise<void>;
    /** What the user's code threw in the latest action. The engine is told only its kind. */
    thrown: unknown;
    constructor(host: Host, first: Position, given: Given, job: Job | undefined);
    get isJob(): boolean;
    get hasLeft(): boolean;
    /** Aborts when the host will wait for the command no longer. */
    get stop(): AbortSignal;
    /** Drops it at its next sleep. */
    leave(reason: unknown): void;
    /** Drops it at once, though not in the middle of a commit. */
    cut(reason: unknown): void;
}
export {};
