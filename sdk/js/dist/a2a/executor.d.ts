import { type AgentExecutor, type ExecutionEventBus, type RequestContext } from "@a2a-js/sdk/server";
import { admission } from "../core/index.js";
import type { Desk } from "../ledger/desk.js";
import type { Work } from "../ledger/work.js";
/** The SDK's `AgentExecutor`, which is also given its work. `cancelTask` is for your own cleanup. */
export interface Executor {
    execute(request: RequestContext, bus: ExecutionEventBus, work: Work): Promise<void>;
    cancelTask?(taskId: string, bus: ExecutionEventBus): Promise<void>;
}
type Grant = admission.Grant & {
    skill?: string;
};
export type GrantOf = (request: RequestContext) => Grant | undefined | Promise<Grant | undefined>;
export declare class GuardedExecutor implements AgentExecutor {
    #private;
    private readonly desk;
    private readonly inner;
    private readonly grantOf;
    constructor(desk: Desk, inner: Executor, grantOf?: GrantOf);
    execute: (request: RequestContext, bus: ExecutionEventBus) => Promise<void>;
    cancelTask: (taskId: string, bus: ExecutionEventBus) => Promise<void>;
}
export {};
