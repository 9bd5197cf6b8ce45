import { detailed } from "../core/index.js";
export function viewOf(raw) {
    const { task_id, reason, written_off, opened_at, last_error, ...same } = raw;
    return {
        ...same,
        taskId: task_id ?? undefined,
        reason: reason ?? undefined,
        writtenOff: written_off,
        openedAt: opened_at,
        lastError: last_error ?? undefined,
        ...detailed(raw.detail, raw.spent + written_off),
    };
}
