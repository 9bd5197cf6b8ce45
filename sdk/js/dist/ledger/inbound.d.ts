import { type JsonObject, type Options } from "../core/index.js";
import type { Empty, OneOf } from "../core/step.js";
import type { Host } from "../host/host.js";
import type { WorkId } from "./work.js";
/** Work that is to be admitted once the server has chosen its task's id. */
export interface Arrival {
    delegator: string;
    envelope: string | null;
    arrived_at: number;
}
export type Refusal = "forbidden" | "task_not_found" | "not_cancelable" | "invalid" | "unavailable";
/** What to do with a request, unless it is refused. */
export type Verdict = OneOf<{
    pass: Empty;
    work: Arrival;
    answer: {
        answer: string;
        message: string | null;
    };
    fenced: {
        work: WorkId;
    };
}>;
export interface Admitted {
    work: WorkId;
    decision: "start" | "resume" | "repeat" | "reject";
    task_id: string | null;
    answer: string | null;
    text: string | null;
    if_missing: {
        wait: number;
        state: string;
    } | null;
}
export declare const parseAnswer: (text: string | null | undefined) => JsonObject | undefined;
export declare class Inbound {
    #private;
    readonly host: Host;
    /** `refusal` makes the protocol's own error. */
    constructor(host: Host, refusal: (kind: Refusal, message: string) => Error);
    /** `caller` gives the delegator that the request is authenticated as, if any. */
    receive(caller: () => string | undefined | Promise<string | undefined>, request: Options): Promise<Verdict>;
    admit({ delegator, envelope }: Arrival, taskId: string): Promise<Admitted>;
    /** The extension's value for fenced work: its receipt if the undo is quick, or else `pending`. */
    answer(work: WorkId): Promise<JsonObject | undefined>;
}
