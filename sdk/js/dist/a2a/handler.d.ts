import { Message, Task } from "@a2a-js/sdk";
import type { CancelTaskRequest, GetTaskRequest, SendMessageRequest, StreamResponse } from "@a2a-js/sdk";
import { type A2ARequestHandler, type ServerCallContext } from "@a2a-js/sdk/server";
import type { Host } from "../host/host.js";
type Handler = A2ARequestHandler;
type DelegatorOf = (context: ServerCallContext) => string | undefined | Promise<string | undefined>;
export declare class GuardedHandler implements Handler {
    #private;
    private readonly inner;
    private readonly delegatorOf;
    constructor(host: Host, inner: Handler, delegatorOf: DelegatorOf);
    sendMessage(params: SendMessageRequest, context: ServerCallContext): Promise<Message | Task>;
    sendMessageStream(params: SendMessageRequest, context: ServerCallContext): AsyncGenerator<StreamResponse, void, undefined>;
    cancelTask(params: CancelTaskRequest, context: ServerCallContext): Promise<Task>;
    getTask(params: GetTaskRequest, context: ServerCallContext): Promise<Task>;
    getAgentCard: Handler["getAgentCard"];
    getAuthenticatedExtendedAgentCard: Handler["getAuthenticatedExtendedAgentCard"];
    listTasks: Handler["listTasks"];
    resubscribe: Handler["resubscribe"];
    createTaskPushNotificationConfig: Handler["createTaskPushNotificationConfig"];
    getTaskPushNotificationConfig: Handler["getTaskPushNotificationConfig"];
    listTaskPushNotificationConfigs: Handler["listTaskPushNotificationConfigs"];
    deleteTaskPushNotificationConfig: Handler["deleteTaskPushNotificationConfig"];
}
export {};
