// What a control plane adds to the gate: how its work is sent, and how its result is read.

import type { Action, gate, HttpRequest } from "../core/index.js";
import type { Answer } from "../http.js";

/** One exchange with a delegation's supplier. */
export interface Line {
  readonly view: gate.View;
  readonly signal: AbortSignal;
  /** One request with the named credential, following no redirect. */
  fetch(url: string, init: RequestInit, credential: HttpRequest["credential"]): Promise<Response>;
  /** Records a message about the task. */
  observe(body: string): Promise<void>;
}

export interface Sending {
  /** The reply; for a stream, its first event. */
  answer: Answer;
  /** Whether the peer took the message. */
  accepted: boolean;
  /** The rest of a stream, as messages to `observe`. */
  updates?: AsyncIterable<string>;
}

export interface Protocol<Input, Output> {
  readonly names: readonly string[];
  /** The request to store. `after` is the delegation that this one follows up. */
  request(input: Input, after?: gate.View): unknown;
  /** Performs `send` or `answer`. */
  send(line: Line, action: Action, request: unknown): Promise<Sending>;
  /** Performs an action that comes with no HTTP request. */
  perform?(line: Line, action: Action): Promise<Answer>;
  /** Reads the stored result, or asks the supplier if that is not of the task's present state. */
  result(line: Line, stored: string | undefined): Promise<Output>;
  /** Tells one question of an interrupted task from the next. */
  question(output: Output): string;
  /** The context that a follow-up joins. */
  context?(output: Output): string | undefined;
}

export const hasEnded = (task: gate.TaskState): boolean =>
  ["completed", "failed", "canceled", "rejected", "gone"].includes(task);
