import { type JsonObject } from "../core/index.js";
import type { Owner } from "../ledger/journal.js";
import type { Ledger } from "../ledger/ledger.js";
import type { Work } from "../ledger/work.js";
import { type ToolResult } from "./wire.js";
/** What the server's token verifier found. */
export interface AuthInfo {
    clientId: string;
    extra?: Record<string, unknown>;
}
export interface GuardOptions {
    /** The delegator that a caller speaks for. The default is `extra.sub`, or else the client's id. */
    delegatorOf?: (auth: AuthInfo) => string | undefined | Promise<string | undefined>;
}
export interface Caller {
    auth?: AuthInfo;
    meta?: Record<string, unknown>;
}
/** A task that the server has just made, in its own store. */
export interface NewTask<Result> {
    id: string;
    run(work: Work): Promise<Result>;
    finish(result: Result): Promise<void>;
    fail(): Promise<void>;
    cancel(): Promise<unknown>;
}
export declare const FAILURE = "The work failed.";
export declare class Counter {
    #private;
    private readonly ledger;
    private readonly options;
    constructor(ledger: Ledger, options: GuardOptions);
    /** How the compensation tool is listed. */
    listing(): Promise<{
        description: string;
        _meta: JsonObject;
    }>;
    compensate(caller: Caller): Promise<{
        content: [];
        _meta: JsonObject;
    }>;
    /** Starts the work in the background. Gives the task to answer with: for a repeat, the first. */
    start<Result extends ToolResult>(caller: Caller, task: NewTask<Result>): Promise<string>;
    /** The state behind a task: undefined if it has none, and false if it is another delegator's. */
    ownerOf(caller: Caller, taskId: string): Promise<Owner | undefined | false>;
    /** Raises the fence. Gives the `_meta` to answer with, or undefined if the work has completed. */
    cancel(owner: Owner, taskId: string): Promise<JsonObject | undefined>;
}
