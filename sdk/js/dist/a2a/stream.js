import { StreamResponse, Task, TaskState } from "@a2a-js/sdk";
function addArtifact({ artifacts }, { artifact, append }) {
    if (!artifact)
        return;
    const known = artifacts.find(({ artifactId }) => artifactId === artifact.artifactId);
    if (!known)
        artifacts.push(artifact);
    else if (append)
        known.parts.push(...artifact.parts);
    else
        Object.assign(known, artifact);
}
const isBusy = (state) => state === TaskState.TASK_STATE_SUBMITTED || state === TaskState.TASK_STATE_WORKING;
/**
 * Folds a stream into its task, and gives the whole of it whenever its state changes, so that the
 * artifacts are saved together with the ending.
 */
export async function* wholeTasks(first, rest) {
    let task = first.payload?.$case === "task" ? first.payload.value : undefined;
    for await (const event of rest) {
        const { payload } = event;
        const before = task?.status?.state;
        if (payload?.$case === "task") {
            task = payload.value;
        }
        else if (payload?.$case === "artifactUpdate") {
            if (payload.value.taskId === task?.id)
                addArtifact(task, payload.value);
            continue;
        }
        else if (payload?.$case === "statusUpdate" && payload.value.taskId === task?.id) {
            task.status = payload.value.status;
            task.metadata = { ...task.metadata, ...payload.value.metadata };
        }
        else {
            yield JSON.stringify(StreamResponse.toJSON(event));
            continue;
        }
        if (!isBusy(before) || !isBusy(task.status?.state))
            yield JSON.stringify({ task: Task.toJSON(task) });
    }
}
