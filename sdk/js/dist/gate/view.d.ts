import type { Lifted } from "../core/detail.js";
import { type gate } from "../core/index.js";
/** A view in the engine's JSON. */
export type RawView = Omit<gate.View, "taskId" | "reason" | "writtenOff" | "openedAt" | "lastError" | Lifted | "detail"> & {
    task_id: string | null;
    reason: string | null;
    written_off: number;
    opened_at: number;
    last_error: string | null;
    detail: string;
};
export declare function viewOf(raw: RawView): gate.View;
