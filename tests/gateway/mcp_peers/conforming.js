// What the MCP conformance suite asks a server to have, on @modelcontextprotocol/sdk.
import { setTimeout as sleep } from "node:timers/promises";

import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import * as types from "@modelcontextprotocol/sdk/types.js";

import { listenWithSessions } from "./listen.js";

const text = (text) => ({ type: "text", text });
const image = { type: "image", data: "AAAA", mimeType: "image/png" };
const resource = (uri) => ({
  type: "resource",
  resource: { uri, mimeType: "text/plain", text: uri },
});
const string = { type: "string" };
const titled = (...values) => values.map((it) => ({ const: it, title: it.toUpperCase() }));

async function elicit({ sendRequest }, properties, message = "Well?") {
  const params = { message, requestedSchema: { type: "object", properties } };
  const answer = await sendRequest({ method: "elicitation/create", params }, types.ResultSchema);
  return [text(JSON.stringify(answer))];
}

async function thrice({ sendNotification }, method, params) {
  for (const step of [0, 50, 100]) {
    await sendNotification({ method, params: params(step) });
    await sleep(20);
  }
  return [text("Done.")];
}

const tools = {
  test_simple_text: () => [text("Hello.")],
  test_image_content: () => [image],
  test_audio_content: () => [{ type: "audio", data: "AAAA", mimeType: "audio/wav" }],
  test_embedded_resource: () => [resource("test://embedded-resource")],
  test_multiple_content_types: () => [text("Hello."), image, resource("test://mixed")],
  test_error_handling: () => [text("It failed.")],
  test_tool_with_logging: (_, extra) =>
    thrice(extra, "notifications/message", (data) => ({ level: "info", data })),
  test_tool_with_progress: (_, extra) =>
    thrice(extra, "notifications/progress", (progress) => ({
      progressToken: extra._meta?.progressToken,
      progress,
      total: 100,
    })),
  async test_sampling({ prompt }, { sendRequest }) {
    const params = { messages: [{ role: "user", content: text(prompt) }], maxTokens: 100 };
    const request = { method: "sampling/createMessage", params };
    return [(await sendRequest(request, types.CreateMessageResultSchema)).content];
  },
  test_elicitation: ({ message }, extra) =>
    elicit(extra, { username: string, email: string }, message),
  test_elicitation_sep1034_defaults: (_, extra) =>
    elicit(extra, {
      name: { type: "string", default: "John Doe" },
      age: { type: "integer", default: 30 },
      score: { type: "number", default: 95.5 },
      status: { type: "string", enum: ["active", "inactive", "pending"], default: "active" },
      verified: { type: "boolean", default: true },
    }),
  test_elicitation_sep1330_enums: (_, extra) =>
    elicit(extra, {
      untitledSingle: { type: "string", enum: ["option1", "option2"] },
      titledSingle: { type: "string", oneOf: titled("value1", "value2") },
      legacyEnum: { type: "string", enum: ["opt1", "opt2"], enumNames: ["One", "Two"] },
      untitledMulti: { type: "array", items: { type: "string", enum: ["option1", "option2"] } },
      titledMulti: { type: "array", items: { anyOf: titled("value1", "value2") } },
    }),
  async test_reconnection(_, { closeSSEStream }) {
    closeSSEStream?.();
    await sleep(100);
    return [text("Back again.")];
  },
  json_schema_2020_12_tool: () => [],
};

const inputSchema = {
  $schema: "https://json-schema.org/draft/2020-12/schema",
  type: "object",
  $defs: { address: { type: "object", properties: { city: string } } },
  properties: { name: string, address: { $ref: "#/$defs/address" } },
  additionalProperties: false,
};

const prompts = {
  test_simple_prompt: () => [text("Hello.")],
  test_prompt_with_arguments: ({ arg1, arg2 }) => [text(`${arg1} ${arg2}`)],
  test_prompt_with_embedded_resource: ({ resourceUri }) => [resource(resourceUri)],
  test_prompt_with_image: () => [image],
};

const listed = (things, more) =>
  Object.keys(things).map((name) => ({ name, description: name, ...more }));

const handlers = {
  ListTools: () => ({ tools: listed(tools, { inputSchema }) }),
  CallTool: async ({ name, arguments: args }, extra) => ({
    content: await tools[name](args, extra),
    isError: name === "test_error_handling",
  }),
  ListPrompts: () => ({ prompts: listed(prompts) }),
  GetPrompt: ({ name, arguments: args }) => ({
    messages: prompts[name](args).map((content) => ({ role: "user", content })),
  }),
  ListResources: () => ({ resources: [{ uri: "test://static-text", name: "text" }] }),
  ReadResource: ({ uri }) => ({
    contents: [
      uri.endsWith("binary")
        ? { uri, mimeType: "image/png", blob: image.data }
        : { uri, mimeType: "text/plain", text: uri },
    ],
  }),
  Subscribe: () => ({}),
  Unsubscribe: () => ({}),
  Complete: () => ({ completion: { values: ["paris"] } }),
};

listenWithSessions(() => {
  const capabilities = { tools: {}, prompts: {}, logging: {}, completions: {} };
  const server = new Server(
    { name: "Conforming", version: "1" },
    { capabilities: { ...capabilities, resources: { subscribe: true } } },
  );
  for (const [name, handle] of Object.entries(handlers)) {
    server.setRequestHandler(types[`${name}RequestSchema`], ({ params }, extra) =>
      handle(params, extra),
    );
  }
  return server;
});
