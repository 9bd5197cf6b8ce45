// What the guarded handler and the wrapped executor share about one request.

import { Message, taskStateFromJSON, taskStateToJSON } from "@a2a-js/sdk";
import type { AgentCard, TaskState } from "@a2a-js/sdk";
import type { ServerCallContext } from "@a2a-js/sdk/server";
import type { JsonObject } from "../core/index.js";
import type { Admitted, Arrival, Inbound } from "../ledger/inbound.js";

export const EXTENSION = "urn:holdback:compensation:v1";

export interface Call {
  inbound: Inbound;
  arrival: Arrival;
  card(): Promise<AgentCard>;
  /** From the executor: the work was sent before. */
  repeat?: Admitted & { contextId: string };
  /** From the executor: the work could not be admitted. */
  refusal?: Error;
}

const STATE_KEY = "holdback.call";

export const callOf = (context: ServerCallContext): Call | undefined =>
  context.state.get(STATE_KEY) as Call | undefined;

export function setCall(context: ServerCallContext, call: Call): Call {
  context.state.set(STATE_KEY, call);
  return call;
}

/** As the engine spells it. */
export const stateName = (state: TaskState | undefined): string =>
  taskStateToJSON(state ?? 0)
    .replace("TASK_STATE_", "")
    .toLowerCase();

export const stateNamed = (name: string): TaskState =>
  taskStateFromJSON(`TASK_STATE_${name.toUpperCase()}`);

/** The same task or message, with the extension's value if there is one. */
export const withAnswer = <T extends Pick<Message, "metadata">>(it: T, answer?: JsonObject): T =>
  answer ? { ...it, metadata: { ...it.metadata, [EXTENSION]: answer } } : it;

export function agentMessage(
  text: string,
  ids: { taskId: string; contextId: string },
  answer?: JsonObject,
): Message {
  const message = Message.fromJSON({
    ...ids,
    messageId: crypto.randomUUID(),
    role: "ROLE_AGENT",
    parts: [{ text }],
    extensions: answer && [EXTENSION],
  });
  return withAnswer(message, answer);
}
