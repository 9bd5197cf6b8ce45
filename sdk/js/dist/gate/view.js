export function viewOf(raw) {
    const { task_id, reason, written_off, opened_at, last_error, ...same } = raw;
    const detail = JSON.parse(raw.detail);
    return {
        ...same,
        taskId: task_id ?? undefined,
        reason: reason ?? undefined,
        writtenOff: written_off,
        openedAt: opened_at,
        lastError: last_error ?? undefined,
        ...(detail.basis && { basis: detail.basis }),
        detail,
    };
}
