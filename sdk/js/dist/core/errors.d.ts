import type { Failure } from "./step.js";
import type { JsonObject } from "./types.js";
interface Details extends ErrorOptions {
    detail?: JsonObject;
}
/** The base of every error that Holdback throws. Its message never holds a token. */
export declare class HoldbackError extends Error {
    name: string;
    readonly code: string;
    readonly detail: JsonObject;
    constructor(code: string, message: string, details?: Details);
}
/** The token could start the task but not see it through. Nothing was sent. */
export declare class CapabilityScopeDivergence extends HoldbackError {
    name: string;
    constructor(message: string, details?: Details);
    /** The fewest scopes that would do. */
    get missing(): string[];
}
/** Nothing shows yet that the work was undone, so the hold stays. */
export declare class CompensationUnconfirmedError extends HoldbackError {
    name: string;
    constructor(message: string, details?: Details);
}
/** A receipt or ruling does not count. */
export declare class EvidenceRefused extends CompensationUnconfirmedError {
    name: string;
    readonly code = "evidence_refused";
}
/** The state forbids the event. */
export declare class NotAllowed extends HoldbackError {
    name: string;
    constructor(message: string, details?: Details);
}
/** The work was cancelled, so no effect may begin. */
export declare class Fenced extends HoldbackError {
    name: string;
    constructor(message: string, details?: Details);
}
export declare class InvalidInput extends HoldbackError {
    name: string;
    constructor(message: string, details?: Details);
}
export declare class CorruptState extends HoldbackError {
    name: string;
    constructor(message: string, details?: Details);
}
export declare class TooLarge extends HoldbackError {
    name: string;
    constructor(message: string, details?: Details);
}
/** A budget refused the hold. `detail` has the `budget`, the `cause` and what is `available`. */
export declare class BudgetExceeded extends HoldbackError {
    name: string;
    constructor(message: string, details?: Details);
}
/** The answer was not sent, because the raise that it asked for awaits approval. */
export declare class ApprovalRequired extends HoldbackError {
    name: string;
    constructor(message: string, details?: Details);
}
/** The delegation is no longer as this handle saw it. Call `refresh`, and decide again. */
export declare class Changed extends HoldbackError {
    name: string;
    constructor(message: string, details?: Details);
}
export declare function errorFor({ code, message, detail }: Failure): HoldbackError;
export {};
