// An agent on an official JavaScript client. It makes some calls, and prints what each gave.
// Usage: node agent.js 2025|2026 CALLS URL, or node agent.js 2025|2026 CALLS COMMAND...
const [era, calls, ...target] = process.argv.slice(2);
const info = { name: "agent", version: "1" };
const url = URL.canParse(target[0]) && new URL(target[0]);
const command = { command: target[0], args: target.slice(1), env: process.env };

async function connect2025() {
  const sdk = (path) => import(`@modelcontextprotocol/sdk/client/${path}.js`);
  const client = new (await sdk("index")).Client(info);
  await client.connect(
    url
      ? new (await sdk("streamableHttp")).StreamableHTTPClientTransport(url)
      : new (await sdk("stdio")).StdioClientTransport(command),
  );
  async function call(params) {
    for await (const step of client.experimental.tasks.callToolStream(params)) {
      if (step.type === "error") throw step.error;
      if (step.type === "result") return step.result;
    }
  }
  return [client, call];
}

async function connect2026() {
  const { Client, StreamableHTTPClientTransport } = await import("@modelcontextprotocol/client");
  const { TasksClientExtension } = await import("@modelcontextprotocol/client/ext/tasks");
  const { StdioClientTransport } = await import("@modelcontextprotocol/client/stdio");
  const tasks = new TasksClientExtension();
  const versionNegotiation = { mode: { pin: "2026-07-28" } };
  const client = new Client(info, { extensions: [tasks], versionNegotiation });
  await client.connect(
    url ? new StreamableHTTPClientTransport(url) : new StdioClientTransport(command),
  );
  async function call(params) {
    const outcome = await tasks.callTool(params);
    return (outcome.kind === "task" ? await tasks.waitFor(outcome.task.taskId) : outcome).result;
  }
  return [client, call];
}

const [client, call] = await (era === "2025" ? connect2025 : connect2026)();
await client.listTools();
const results = [];
for (const params of JSON.parse(calls)) results.push(await call(params));
console.log(JSON.stringify(results));
await client.close();
