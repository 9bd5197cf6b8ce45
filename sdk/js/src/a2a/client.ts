// The buyer's side of A2A. The official transports write the requests; the replies go to the
// component unread.

import {
  A2A_VERSION_HEADER,
  GetTaskRequest,
  Message,
  parseSseStream,
  SendMessageRequest,
  SendMessageResponse,
  Task,
  TaskState,
  type AgentCard,
} from "@a2a-js/sdk";
import { JsonRpcTransportFactory, RestTransportFactory, type Transport } from "@a2a-js/sdk/client";
import { legacyPushNotificationToV1StreamResponse } from "@a2a-js/sdk/compat/v0_3";
import { InvalidInput, type Action, type gate, type JsonObject } from "../core/index.js";
import { peerKey, peerOf } from "../gate/keyring.js";
import type { Line, Protocol, Sending } from "../gate/protocol.js";
import type { Updates } from "../gate/supplier.js";
import { answerOf, isEventStream, MESSAGE_LIMIT, readBody, type Answer } from "../http.js";
import { wholeTasks } from "./stream.js";
import type { Inbox } from "./webhook.js";

/** Text, or a message of the official SDK. */
export type A2AInput = string | (Pick<Message, "parts"> & Partial<Message>);

export interface A2AResult {
  state: gate.TaskState;
  /** Absent if the supplier made no task, or no longer has it. */
  task?: Task;
  /** The supplier's answer, if it answered with a message. */
  message?: Message;
}

const PEER_STATES: Partial<Record<gate.TaskState, TaskState[]>> = {
  interrupted: [TaskState.TASK_STATE_INPUT_REQUIRED, TaskState.TASK_STATE_AUTH_REQUIRED],
  completed: [TaskState.TASK_STATE_COMPLETED],
  failed: [TaskState.TASK_STATE_FAILED],
  canceled: [TaskState.TASK_STATE_CANCELED],
  rejected: [TaskState.TASK_STATE_REJECTED],
};

const versionOf = (view: gate.View): string => (view.protocol === "a2a" ? "1.0" : "0.3");

function transportFor(
  view: gate.View,
  send: (url: string, init: RequestInit) => Promise<Response>,
): Promise<Transport> {
  const { endpoint: url, binding: protocolBinding } = view.detail;
  const fetchImpl = (target: unknown, init: RequestInit = {}) => send(String(target), init);
  const Factory = protocolBinding === "JSONRPC" ? JsonRpcTransportFactory : RestTransportFactory;
  const card = {
    supportedInterfaces: [{ url, protocolBinding, protocolVersion: versionOf(view) }],
  };
  return new Factory({ fetchImpl, legacyCompat: { enabled: true } }).create(url, card as AgentCard);
}

/** Reads a body within the limit, and gives the transport a copy. */
async function buffered(response: Response): Promise<[Answer, Response]> {
  const body = await readBody(response);
  return [answerOf(response, body), new Response(body || null, response)];
}

/** Reads a stream's first event, and gives the transport all of it. */
async function firstEvent(response: Response): Promise<[Answer, Response]> {
  const [ours, theirs] = response.body?.tee() ?? [];
  const events = parseSseStream(new Response(ours), MESSAGE_LIMIT);
  const first = await events.next();
  // Not awaited: closing one copy of a body resolves only when the other is closed too.
  events.return().catch(() => undefined);
  const answer = first.done
    ? { body: "the stream ended before its first event" }
    : answerOf(response, first.value.data);
  return [answer, new Response(theirs, response)];
}

/** A stored result is in the peer's own spelling. */
async function decode(view: gate.View, stored: string): Promise<Task | Message | undefined> {
  const envelope = JSON.parse(stored) as { task?: JsonObject; message?: JsonObject };
  const inner = envelope.task ?? envelope.message;
  if (typeof inner?.kind === "string") {
    return legacyPushNotificationToV1StreamResponse(inner).payload?.value as Task | Message;
  }
  if (view.protocol === "a2a" || view.detail.binding === "JSONRPC") {
    return SendMessageResponse.fromJSON(envelope).payload?.value;
  }
  // The SDK reads 0.3's REST spelling only inside its transport.
  const transport = await transportFor(view, async () => Response.json(envelope));
  return transport.sendMessage(
    SendMessageRequest.fromJSON({ message: { messageId: view.id, role: "ROLE_USER" } }),
  );
}

export class A2AProtocol implements Protocol<A2AInput, A2AResult> {
  readonly names = ["a2a", "a2a-0.3"];
  /** By `peerKey`. A supplier that this process has not connected to is polled. */
  readonly updates = new Map<string, Updates>();

  constructor(readonly inbox: Inbox | undefined) {}

  request(input: A2AInput, after?: gate.View): unknown {
    const blank = Message.fromJSON({ role: "ROLE_USER", parts: [{ text: input }] });
    const given =
      typeof input === "string" ? blank : { ...blank, parts: [], ...(input as Partial<Message>) };
    if (given.parts.length === 0 || given.parts.some((part) => !part.content)) {
      throw new InvalidInput(
        "a message is text, or has parts as the A2A SDK's Message.fromJSON makes them",
      );
    }
    if (given.taskId || given.contextId) {
      throw new InvalidInput(
        "leave out taskId and contextId: `answer`, `followUp` and the term `context` set them",
      );
    }
    const referenceTaskIds = [...given.referenceTaskIds, ...(after?.taskId ? [after.taskId] : [])];
    return { message: Message.toJSON({ ...given, messageId: "", referenceTaskIds }) };
  }

  async send(line: Line, action: Action, request: unknown): Promise<Sending> {
    const { view, signal } = line;
    const way = this.updates.get(peerKey(peerOf(view)));
    const own = Message.fromJSON((request as JsonObject).message);
    const set = Message.fromJSON(action.detail.message);
    const params = SendMessageRequest.fromJSON({
      tenant: view.detail.tenant,
      configuration: {
        returnImmediately: true,
        taskPushNotificationConfig:
          way === "push" && action.kind === "send" ? await this.inbox?.address(view.id) : undefined,
      },
    });
    params.message = {
      ...own,
      messageId: set.messageId || crypto.randomUUID(),
      contextId: set.contextId,
      taskId: set.taskId,
      extensions: [...new Set([...own.extensions, ...set.extensions])],
      metadata: { ...own.metadata, ...set.metadata },
    };

    let answer: Answer | undefined;
    const transport = await transportFor(view, async (url, init) => {
      const response = await line.fetch(url, init, "work");
      const [heard, copy] = await (isEventStream(response) ? firstEvent : buffered)(response);
      answer = heard;
      return copy;
    });
    const options = { signal, serviceParameters: action.detail.headers as Record<string, string> };
    try {
      if (way !== "stream") {
        await transport.sendMessage(params, options);
        return { answer: answer as Answer, accepted: true };
      }
      const events = transport.sendMessageStream(params, options);
      const first = await events.next();
      const updates = first.done ? undefined : wholeTasks(first.value, events);
      return { answer: answer as Answer, accepted: !first.done, updates };
    } catch (error) {
      // What a refusal means is for the component to say.
      if (answer) return { answer, accepted: false };
      throw error;
    }
  }

  async result(line: Line, stored: string | undefined): Promise<A2AResult> {
    const { view } = line;
    const state = view.task;
    const known = stored === undefined ? undefined : await decode(view, stored);
    if (known && "messageId" in known) return { state, message: known };
    const expected = PEER_STATES[state];
    const isCurrent = !expected || expected.some((each) => each === known?.status?.state);
    if (isCurrent || view.taskId === undefined) return { state, task: known };

    const transport = await transportFor(
      view,
      async (url, init) => (await buffered(await line.fetch(url, init, "control")))[1],
    );
    const params = GetTaskRequest.fromJSON({ id: view.taskId, tenant: view.detail.tenant });
    const serviceParameters = { [A2A_VERSION_HEADER]: versionOf(view) };
    return { state, task: await transport.getTask(params, { serviceParameters }) };
  }

  question({ task }: A2AResult): string {
    return JSON.stringify([task?.status?.timestamp, task?.status?.message?.messageId]);
  }

  context({ task, message }: A2AResult): string | undefined {
    return (task ?? message)?.contextId || undefined;
  }
}
