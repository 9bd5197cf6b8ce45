import { Message } from "@a2a-js/sdk";
import type { AgentCard, TaskState } from "@a2a-js/sdk";
import type { ServerCallContext } from "@a2a-js/sdk/server";
import type { JsonObject } from "../core/index.js";
import type { Admitted, Arrival, Inbound } from "../ledger/inbound.js";
export declare const EXTENSION = "urn:holdback:compensation:v1";
export interface Call {
    inbound: Inbound;
    arrival: Arrival;
    card(): Promise<AgentCard>;
    /** From the executor: the work was sent before. */
    repeat?: Admitted & {
        contextId: string;
    };
    /** From the executor: the work could not be admitted. */
    refusal?: Error;
}
export declare const callOf: (context: ServerCallContext) => Call | undefined;
export declare function setCall(context: ServerCallContext, call: Call): Call;
/** As the engine spells it. */
export declare const stateName: (state: TaskState | undefined) => string;
export declare const stateNamed: (name: string) => TaskState;
/** The same task or message, with the extension's value if there is one. */
export declare const withAnswer: <T extends Pick<Message, "metadata">>(it: T, answer?: JsonObject) => T;
export declare function agentMessage(text: string, ids: {
    taskId: string;
    contextId: string;
}, answer?: JsonObject): Message;
