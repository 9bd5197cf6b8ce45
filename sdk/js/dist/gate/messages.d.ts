import { Message, Task } from "@a2a-js/sdk";
import { type gate, type JsonObject } from "../core/index.js";
/** Text, a message of the official SDK, or any other object, which is sent as one data part. */
export type A2AInput = string | (Pick<Message, "parts"> & Partial<Message>) | JsonObject;
export interface A2AResult {
    state: gate.TaskState;
    /** Absent if the supplier made no task, or no longer has it. */
    task?: Task;
    /** The supplier's answer, if it answered with a message. */
    message?: Message;
}
/** A tool call to delegate, or the responses that answer a task's input requests. */
export type McpInput = {
    name: string;
    arguments?: JsonObject | undefined;
} | {
    inputResponses: JsonObject;
};
export interface ToolResult {
    [key: string]: unknown;
    content?: unknown[];
    structuredContent?: unknown;
    isError?: boolean;
}
export interface McpResult {
    state: gate.TaskState;
    /** As the server last described it. */
    task?: JsonObject;
    /** What the tool returned. */
    output?: ToolResult;
    /** What an interrupted task asks, by key. */
    inputRequests: JsonObject;
}
export interface GuardedResult<Order> {
    state: gate.TaskState;
    /** What the call returned, or the order that was found in its place. */
    output?: Order;
}
export declare const messageText: (protocol: string, input: unknown) => string;
export declare function resultOf({ protocol, task: state }: gate.View, text: string | null): unknown;
