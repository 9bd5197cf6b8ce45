import { type JsonObject, type Options } from "../core/index.js";
import { type Admitted, type Refusal, type Verdict } from "../ledger/inbound.js";
import type { Ledger } from "../ledger/ledger.js";
import { type Work, type WorkId } from "../ledger/work.js";
export declare const COMPENSATION_TOOL = "holdback_compensate";
/** What the server's token verifier found. */
export interface AuthInfo {
    clientId: string;
    extra?: Record<string, unknown> | undefined;
}
export interface GuardOptions {
    /** The delegator that a caller speaks for. The default is `extra.sub`, or else the client's id. */
    delegatorOf?: ((auth: AuthInfo) => string | undefined | Promise<string | undefined>) | undefined;
    /** The tools whose handlers are your own wrappers round `guard.tool`, which it cannot recognise. */
    wrapped?: readonly string[] | undefined;
}
export interface Caller {
    auth: AuthInfo | undefined;
    meta: Record<string, unknown> | undefined;
}
/** A task that the server has just made, in its own store. */
export interface NewTask<Result> {
    id: string;
    run(work: Work): Promise<Result>;
    finish(result: Result): Promise<void>;
    fail(): Promise<void>;
    cancel(): Promise<unknown>;
}
export declare function markGuarded<Handler extends object>(handler: Handler): Handler;
export declare const refusalOf: (error: unknown) => Refusal | undefined;
export declare const metaOf: (answer: JsonObject | undefined) => JsonObject;
export declare class GuardedTools {
    #private;
    /** `rpcError` makes the SDK's error for invalid parameters. */
    constructor(ledger: Ledger, options: GuardOptions, rpcError: (message: string) => Error);
    /** How the compensation tool is listed. */
    listing(): Promise<{
        description: string;
        _meta: JsonObject;
    }>;
    /** Refuses delegated work for a tool that is not guarded: its receipt would leave out what it did. */
    screen(server: object, name: unknown, caller: Caller): Promise<void>;
    /** Whether a call would be refused because of who makes it. No work is admitted. */
    isForbidden(server: object, name: unknown, caller: Caller): Promise<boolean>;
    compensate(caller: Caller): Promise<{
        content: [];
        _meta: JsonObject;
    }>;
    /** Starts the work in the background. For a repeat, `task_id` is the first task's. */
    start<Result extends {
        isError?: boolean | undefined;
    }>(caller: Caller, task: NewTask<Result>): Promise<Admitted>;
    receive({ auth }: Caller, request: Options): Promise<Verdict>;
    /** The `_meta` that answers a cancel. */
    answer(work: WorkId): Promise<JsonObject>;
}
