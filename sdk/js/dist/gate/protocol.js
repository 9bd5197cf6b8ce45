// What a control plane adds to the gate: how its work is sent, and how its result is read.
export const hasEnded = (task) => ["completed", "failed", "canceled", "rejected", "gone"].includes(task);
