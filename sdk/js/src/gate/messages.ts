// A user's message on its way to the engine, and a result on its way back.

import { Message, Task } from "@a2a-js/sdk";
import { InvalidInput, type gate, type JsonObject } from "../core/index.js";
import { jsonText } from "../json.js";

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
export type McpInput =
  { name: string; arguments?: JsonObject | undefined } | { inputResponses: JsonObject };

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

const isA2A = (protocol: string): boolean => protocol.startsWith("a2a");

function a2aMessage(input: A2AInput): unknown {
  if (typeof input === "string") return { parts: [{ text: input }] };
  if (typeof input !== "object" || input === null || Array.isArray(input)) {
    throw new InvalidInput("a message is text, a Message of the A2A SDK, or an object of data");
  }
  if (!Array.isArray(input.parts)) return { parts: [{ data: input }] };
  const message = { ...Message.fromJSON({}), ...(input as Partial<Message>) };
  // It could be a message in A2A's JSON or data with a list of parts, and a guess would be ordered.
  if (message.parts.some((part) => !part?.content)) {
    throw new InvalidInput(
      "an object with parts must be as the A2A SDK's Message.fromJSON makes it",
    );
  }
  return Message.toJSON(message);
}

export const messageText = (protocol: string, input: unknown): string =>
  jsonText("the message", isA2A(protocol) ? a2aMessage(input as A2AInput) : input);

export function resultOf({ protocol, task: state }: gate.View, text: string | null): unknown {
  if (protocol === "function") {
    return { state, output: (JSON.parse(text ?? "null") as unknown) ?? undefined };
  }
  const { task, message, output, input_requests } = JSON.parse(text ?? "{}") as JsonObject;
  if (isA2A(protocol)) {
    if (message) return { state, message: Message.fromJSON(message) };
    return { state, task: task ? Task.fromJSON(task) : undefined };
  }
  const inputRequests = input_requests ?? {};
  return { state, task: task ?? undefined, output: output ?? undefined, inputRequests };
}
