// What the guarded handler and the wrapped executor tell each other about one request.

import { Message, type AgentCard } from "@a2a-js/sdk";
import type { ServerCallContext } from "@a2a-js/sdk/server";
import type { JsonObject, ledger } from "../core/index.js";
import type { Owner } from "../ledger/journal.js";

export const EXTENSION = "urn:holdback:compensation:v1";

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

const STATE_KEY = "holdback.call";

export const callOf = (context: ServerCallContext): Call | undefined =>
  context.state.get(STATE_KEY) as Call | undefined;

export function setCall(context: ServerCallContext, call: Call): Call {
  context.state.set(STATE_KEY, call);
  return call;
}

export function agentMessage(
  text: string,
  ids: { taskId?: string; contextId?: string },
  answer?: JsonObject,
): Message {
  return Message.fromJSON({
    ...ids,
    messageId: crypto.randomUUID(),
    role: "ROLE_AGENT",
    parts: [{ text }],
    ...(answer && { extensions: [EXTENSION], metadata: { [EXTENSION]: answer } }),
  });
}
