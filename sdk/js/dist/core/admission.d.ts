import type { JsonObject, Options } from "./types.js";
/** Scopes separated by spaces; or a JWT, an introspection or token response, or an opaque token. */
export type Grant = {
    scopes: string;
} | {
    token: string;
};
export interface Agent {
    /** Opaque: what the other functions need of the card. */
    prepared: string;
    /** The gate's terms that follow from the card, if it has a JSON-RPC or REST interface. */
    terms?: JsonObject;
    detail: JsonObject;
}
export interface Decision {
    /** `covered`, `undeclared`, `advisory` or `refused`. */
    verdict: string;
    missing: string[];
    detail: JsonObject;
}
/** Reads the JSON of an A2A agent card of any version. */
export declare function prepare(card: string): Agent;
/** Judges a grant. A refusal is a verdict, not an error. */
export declare function check(prepared: string, grant: Grant, options: Options, now: number): Decision;
/** As `check`, but a refusal throws `CapabilityScopeDivergence`. */
export declare function admit(prepared: string, grant: Grant, options: Options, now: number): Decision;
/** The smallest set of the grant's scopes that is safe to pass on. */
export declare function attenuate(prepared: string, grant: Grant, options: Options, now: number): string[];
/** Whether a task's creator could read and answer `input-required`. */
export declare function mayInterrupt(prepared: string, grant: Grant, options: Options, now: number): boolean;
