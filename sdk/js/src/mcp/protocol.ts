// The component names each call. This adds the tool and its arguments, and reads the result.

import { CLIENT_CAPABILITIES_META_KEY } from "@modelcontextprotocol/client";
import { HoldbackError, type Action, type gate, type JsonObject } from "../core/index.js";
import type { Line, Protocol, Sending } from "../gate/protocol.js";
import type { Answer } from "../http.js";
import { Exchanges, type Call } from "./exchange.js";
import type { ToolResult } from "./wire.js";

/** A tool call to delegate, or the responses that answer a task's input requests. */
export type McpInput = { name: string; arguments?: JsonObject } | { inputResponses: JsonObject };

export interface McpResult {
  state: gate.TaskState;
  /** As the server last described it. */
  task?: JsonObject;
  /** What the tool returned. */
  output?: ToolResult;
  /** What an interrupted task asks, by key. */
  inputRequests: JsonObject;
}

/** What the store keeps of the last whole answer. */
type Stored = { task?: JsonObject; result?: ToolResult };

const resultIn = ({ status, body }: Answer): JsonObject | undefined =>
  status === 200 ? (JSON.parse(body) as { result?: JsonObject }).result : undefined;

export class McpProtocol implements Protocol<McpInput, McpResult> {
  readonly names = ["mcp", "mcp-2025-11-25"];
  readonly #exchanges = new Exchanges();

  request(input: McpInput): unknown {
    if ("inputResponses" in input) return { inputResponses: input.inputResponses };
    return { name: input.name, arguments: input.arguments ?? {} };
  }

  async send(line: Line, action: Action, request: unknown): Promise<Sending> {
    const { method, params } = action.detail as unknown as Call;
    const call = { method, params: { ...(request as JsonObject), ...params } };
    // A server asks a question only of a client that says it could answer, which `answer` does.
    const capabilities = (params._meta as JsonObject | undefined)?.[CLIENT_CAPABILITIES_META_KEY];
    if (capabilities) Object.assign(capabilities, { elicitation: { form: {} } });
    const answer = await this.#exchanges.call(line, "work", call);
    return { answer, accepted: resultIn(answer) !== undefined };
  }

  perform(line: Line, action: Action): Promise<Answer> {
    return this.#exchanges.call(line, "control", action.detail as unknown as Call);
  }

  async result(line: Line, stored: string | undefined): Promise<McpResult> {
    const { task, result: output } = await this.#whole(line, stored);
    const inputRequests = (task?.inputRequests ?? {}) as JsonObject;
    return { state: line.view.task, task, output, inputRequests };
  }

  async #whole(line: Line, stored: string | undefined): Promise<Stored> {
    const { task: state, taskId, protocol } = line.view;
    const { task, result = task?.result as ToolResult | undefined } = JSON.parse(
      stored ?? "{}",
    ) as Stored;
    const isExtension = protocol === "mcp";
    // No task carries its result in the 2025 revision, and in the extension a new one need not.
    const isWhole = result ?? task?.error ?? task?.inputRequests;
    const hasMore =
      state === "completed" || state === "failed" || (isExtension && state === "interrupted");
    if (isWhole || !hasMore) return { task, result };

    const _meta = {
      [CLIENT_CAPABILITIES_META_KEY]: { extensions: { "io.modelcontextprotocol/tasks": {} } },
    };
    const call = isExtension
      ? { method: "tasks/get", params: { taskId, _meta } }
      : { method: "tasks/result", params: { taskId } };
    const answer = await this.#exchanges.call(line, "control", call);
    const fetched = resultIn(answer);
    if (!fetched) {
      if (state === "failed") return { task };
      throw new HoldbackError("unreachable", `the server did not give the result of ${taskId}`);
    }
    await line.observe(answer.body);
    return isExtension
      ? { task: fetched, result: fetched.result as ToolResult | undefined }
      : { task, result: fetched };
  }

  question({ inputRequests }: McpResult): string {
    return JSON.stringify(Object.keys(inputRequests));
  }
}
