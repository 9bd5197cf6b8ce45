// What the guarded handler and the wrapped executor tell each other about one request.
import { Message } from "@a2a-js/sdk";
export const EXTENSION = "urn:holdback:compensation:v1";
const STATE_KEY = "holdback.call";
export const callOf = (context) => context.state.get(STATE_KEY);
export function setCall(context, call) {
    context.state.set(STATE_KEY, call);
    return call;
}
export function agentMessage(text, ids, answer) {
    return Message.fromJSON({
        ...ids,
        messageId: crypto.randomUUID(),
        role: "ROLE_AGENT",
        parts: [{ text }],
        ...(answer && { extensions: [EXTENSION], metadata: { [EXTENSION]: answer } }),
    });
}
