// What the guarded handler and the wrapped executor share about one request.
import { Message, taskStateFromJSON, taskStateToJSON } from "@a2a-js/sdk";
export const EXTENSION = "urn:holdback:compensation:v1";
const STATE_KEY = "holdback.call";
export const callOf = (context) => context.state.get(STATE_KEY);
export function setCall(context, call) {
    context.state.set(STATE_KEY, call);
    return call;
}
/** As the engine spells it. */
export const stateName = (state) => taskStateToJSON(state ?? 0)
    .replace("TASK_STATE_", "")
    .toLowerCase();
export const stateNamed = (name) => taskStateFromJSON(`TASK_STATE_${name.toUpperCase()}`);
/** The same task or message, with the extension's value if there is one. */
export const withAnswer = (it, answer) => answer ? { ...it, metadata: { ...it.metadata, [EXTENSION]: answer } } : it;
export function agentMessage(text, ids, answer) {
    const message = Message.fromJSON({
        ...ids,
        messageId: crypto.randomUUID(),
        role: "ROLE_AGENT",
        parts: [{ text }],
        extensions: answer && [EXTENSION],
    });
    return withAnswer(message, answer);
}
