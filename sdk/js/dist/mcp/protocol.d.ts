import { type Action, type gate, type JsonObject } from "../core/index.js";
import type { Line, Protocol, Sending } from "../gate/protocol.js";
import type { Answer } from "../http.js";
import type { ToolResult } from "./wire.js";
/** A tool call to delegate, or the responses that answer a task's input requests. */
export type McpInput = {
    name: string;
    arguments?: JsonObject;
} | {
    inputResponses: JsonObject;
};
export interface McpResult {
    state: gate.TaskState;
    /** As the server last described it. */
    task?: JsonObject;
    /** What the tool returned. */
    output?: ToolResult;
    /** What an interrupted task asks, by key. */
    inputRequests: JsonObject;
}
export declare class McpProtocol implements Protocol<McpInput, McpResult> {
    #private;
    readonly names: string[];
    request(input: McpInput): unknown;
    send(line: Line, action: Action, request: unknown): Promise<Sending>;
    perform(line: Line, action: Action): Promise<Answer>;
    result(line: Line, stored: string | undefined): Promise<McpResult>;
    question({ inputRequests }: McpResult): string;
}
