import { Message, type AgentCard } from "@a2a-js/sdk";
import type { ServerCallContext } from "@a2a-js/sdk/server";
import type { JsonObject, ledger } from "../core/index.js";
import type { Owner } from "../ledger/journal.js";
export declare const EXTENSION = "urn:holdback:compensation:v1";
export interface Call {
    message: ledger.Message;
    /** The state that owns the task which the message names. */
    owner?: Owner;
    card(): Promise<AgentCard>;
    /** From the executor: the work was sent before, and this is its task. */
    repeatOf?: string;
    /** From the executor: the work could not be admitted. */
    refusal?: unknown;
}
export declare const callOf: (context: ServerCallContext) => Call | undefined;
export declare function setCall(context: ServerCallContext, call: Call): Call;
export declare function agentMessage(text: string, ids: {
    taskId?: string;
    contextId?: string;
}, answer?: JsonObject): Message;
