import type { Lifted } from "../core/detail.js";
import { detailed, type gate } from "../core/index.js";

/** A view in the engine's JSON. */
export type RawView = Omit<
  gate.View,
  "taskId" | "reason" | "writtenOff" | "openedAt" | "lastError" | Lifted | "detail"
> & {
  task_id: string | null;
  reason: string | null;
  written_off: number;
  opened_at: number;
  last_error: string | null;
  detail: string;
};

export function viewOf(raw: RawView): gate.View {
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
