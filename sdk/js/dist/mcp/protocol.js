// The component names each call. This adds the tool and its arguments, and reads the result.
import { CLIENT_CAPABILITIES_META_KEY } from "@modelcontextprotocol/client";
import { HoldbackError } from "../core/index.js";
import { Exchanges } from "./exchange.js";
const resultIn = ({ status, body }) => status === 200 ? JSON.parse(body).result : undefined;
export class McpProtocol {
    names = ["mcp", "mcp-2025-11-25"];
    #exchanges = new Exchanges();
    request(input) {
        if ("inputResponses" in input)
            return { inputResponses: input.inputResponses };
        return { name: input.name, arguments: input.arguments ?? {} };
    }
    async send(line, action, request) {
        const { method, params } = action.detail;
        const call = { method, params: { ...request, ...params } };
        // A server asks a question only of a client that says it could answer, which `answer` does.
        const capabilities = params._meta?.[CLIENT_CAPABILITIES_META_KEY];
        if (capabilities)
            Object.assign(capabilities, { elicitation: { form: {} } });
        const answer = await this.#exchanges.call(line, "work", call);
        return { answer, accepted: resultIn(answer) !== undefined };
    }
    perform(line, action) {
        return this.#exchanges.call(line, "control", action.detail);
    }
    async result(line, stored) {
        const { task, result: output } = await this.#whole(line, stored);
        const inputRequests = (task?.inputRequests ?? {});
        return { state: line.view.task, task, output, inputRequests };
    }
    async #whole(line, stored) {
        const { task: state, taskId, protocol } = line.view;
        const { task, result = task?.result } = JSON.parse(stored ?? "{}");
        const isExtension = protocol === "mcp";
        // No task carries its result in the 2025 revision, and in the extension a new one need not.
        const isWhole = result ?? task?.error ?? task?.inputRequests;
        const hasMore = state === "completed" || state === "failed" || (isExtension && state === "interrupted");
        if (isWhole || !hasMore)
            return { task, result };
        const _meta = {
            [CLIENT_CAPABILITIES_META_KEY]: { extensions: { "io.modelcontextprotocol/tasks": {} } },
        };
        const call = isExtension
            ? { method: "tasks/get", params: { taskId, _meta } }
            : { method: "tasks/result", params: { taskId } };
        const answer = await this.#exchanges.call(line, "control", call);
        const fetched = resultIn(answer);
        if (!fetched) {
            if (state === "failed")
                return { task };
            throw new HoldbackError("unreachable", `the server did not give the result of ${taskId}`);
        }
        await line.observe(answer.body);
        return isExtension
            ? { task: fetched, result: fetched.result }
            : { task, result: fetched };
    }
    question({ inputRequests }) {
        return JSON.stringify(Object.keys(inputRequests));
    }
}
