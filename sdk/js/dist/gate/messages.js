// A user's message on its way to the engine, and a result on its way back.
import { Message, Task } from "@a2a-js/sdk";
import { InvalidInput } from "../core/index.js";
import { jsonText } from "../json.js";
const isA2A = (protocol) => protocol.startsWith("a2a");
function a2aMessage(input) {
    if (typeof input === "string")
        return { parts: [{ text: input }] };
    if (typeof input !== "object" || input === null || Array.isArray(input)) {
        throw new InvalidInput("a message is text, a Message of the A2A SDK, or an object of data");
    }
    if (!Array.isArray(input.parts))
        return { parts: [{ data: input }] };
    const message = { ...Message.fromJSON({}), ...input };
    // It could be a message in A2A's JSON or data with a list of parts, and a guess would be ordered.
    if (message.parts.some((part) => !part?.content)) {
        throw new InvalidInput("an object with parts must be as the A2A SDK's Message.fromJSON makes it");
    }
    return Message.toJSON(message);
}
export const messageText = (protocol, input) => jsonText("the message", isA2A(protocol) ? a2aMessage(input) : input);
export function resultOf({ protocol, task: state }, text) {
    if (protocol === "function") {
        return { state, output: JSON.parse(text ?? "null") ?? undefined };
    }
    const { task, message, output, input_requests } = JSON.parse(text ?? "{}");
    if (isA2A(protocol)) {
        if (message)
            return { state, message: Message.fromJSON(message) };
        return { state, task: task ? Task.fromJSON(task) : undefined };
    }
    const inputRequests = input_requests ?? {};
    return { state, task: task ?? undefined, output: output ?? undefined, inputRequests };
}
