import { Message, Task } from "@a2a-js/sdk";
import { type Action, type gate } from "../core/index.js";
import type { Line, Protocol, Sending } from "../gate/protocol.js";
import type { Updates } from "../gate/supplier.js";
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
export declare class A2AProtocol implements Protocol<A2AInput, A2AResult> {
    readonly inbox: Inbox | undefined;
    readonly names: string[];
    /** By `peerKey`. A supplier that this process has not connected to is polled. */
    readonly updates: Map<string, Updates>;
    constructor(inbox: Inbox | undefined);
    request(input: A2AInput, after?: gate.View): unknown;
    send(line: Line, action: Action, request: unknown): Promise<Sending>;
    result(line: Line, stored: string | undefined): Promise<A2AResult>;
    question({ task }: A2AResult): string;
    context({ task, message }: A2AResult): string | undefined;
}
