import { type Message } from "@a2a-js/sdk";
import { type AgentExecutor, type ExecutionEventBus, type RequestContext } from "@a2a-js/sdk/server";
import { type admission } from "../core/index.js";
import type { Host } from "../host/host.js";
import { type Work } from "../ledger/work.js";
/** The SDK's `AgentExecutor`, which is also given its work. `cancelTask` is for your own cleanup. */
export interface Executor {
    execute(request: RequestContext, bus: ExecutionEventBus, work: Work): Promise<void>;
    cancelTask?(taskId: string, bus: ExecutionEventBus): Promise<void>;
}
type Grant = admission.Grant | undefined;
/** How to tell whether a task's creator could read and answer a question. */
export interface QuestionOptions {
    /** What a caller was granted. The default is its bearer token. */
    grantOf?: ((request: RequestContext) => Grant | Promise<Grant>) | undefined;
    /** The skill that a message is for. The default is the card's only skill, if it has just one. */
    skillOf?: ((message: Message) => string | undefined) | undefined;
}
export declare class GuardedExecutor implements AgentExecutor {
    #private;
    private readonly host;
    private readonly inner;
    private readonly options;
    constructor(host: Host, inner: Executor, options: QuestionOptions);
    execute: (request: RequestContext, bus: ExecutionEventBus) => Promise<void>;
    cancelTask: (taskId: string, bus: ExecutionEventBus) => Promise<void>;
}
export {};
