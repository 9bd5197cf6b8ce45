import type { CancelTaskRequest, Message, SendMessageRequest, StreamResponse, Task } from "@a2a-js/sdk";
import type { A2ARequestHandler, ServerCallContext } from "@a2a-js/sdk/server";
import type { Desk } from "../ledger/desk.js";
type Handler = A2ARequestHandler;
type DelegatorOf = (context: ServerCallContext) => string | undefined | Promise<string | undefined>;
export declare class GuardedHandler implements Handler {
    #private;
    private readonly desk;
    private readonly inner;
    private readonly delegatorOf;
    constructor(desk: Desk, inner: Handler, delegatorOf: DelegatorOf);
    sendMessage(params: SendMessageRequest, context: ServerCallContext): Promise<Message | Task>;
    sendMessageStream(params: SendMessageRequest, context: ServerCallContext): AsyncGenerator<StreamResponse, void, undefined>;
    cancelTask(params: CancelTaskRequest, context: ServerCallContext): Promise<Task>;
    getAgentCard: Handler["getAgentCard"];
    getAuthenticatedExtendedAgentCard: Handler["getAuthenticatedExtendedAgentCard"];
    getTask: Handler["getTask"];
    listTasks: Handler["listTasks"];
    resubscribe: Handler["resubscribe"];
    createTaskPushNotificationConfig: Handler["createTaskPushNotificationConfig"];
    getTaskPushNotificationConfig: Handler["getTaskPushNotificationConfig"];
    listTaskPushNotificationConfigs: Handler["listTaskPushNotificationConfigs"];
    deleteTaskPushNotificationConfig: Handler["deleteTaskPushNotificationConfig"];
}
export {};
