// One JSON-RPC exchange on the official transport, whose response is passed on whole.

import {
  CLIENT_INFO_META_KEY,
  isJSONRPCResponse,
  PROTOCOL_VERSION_META_KEY,
  StreamableHTTPClientTransport,
} from "@modelcontextprotocol/client";
import { HoldbackError, type JsonObject } from "../core/index.js";
import type { Line } from "../gate/protocol.js";
import { answerOf, bounded, readBody, type Answer } from "../http.js";
import { unlessAborted } from "../waiting.js";

export const CLIENT_INFO = { name: "holdback", version: "1" };
const EXTENSION_REVISION = "2026-07-28";
const CORE_REVISION = "2025-11-25";

export interface Call {
  method: string;
  params: JsonObject;
}

/** An HTTP error, on its way out through the transport, which would otherwise retry or reword it. */
class Refusal extends Error {
  constructor(readonly answer: Answer) {
    super(`HTTP ${answer.status}`);
  }
}

/** The transport opens a stream for the server's own messages, unless it hears that there is none. */
export const withoutListening =
  (fetch: (url: string, init: RequestInit) => Promise<Response>) =>
  async (url: string | URL, init: RequestInit = {}): Promise<Response> => {
    if (init.method === "GET") return new Response(null, { status: 405 });
    const response = await fetch(String(url), init);
    return new Response(bounded(response), response);
  };

async function post(
  line: Line,
  credential: string,
  sessionId: string | undefined,
  call: Call,
): Promise<{ answer: Answer; sessionId?: string }> {
  const fetch = withoutListening(async (url, init) => {
    const response = await line.fetch(url, init, credential);
    if (response.ok) return response;
    throw new Refusal(answerOf(response, await readBody(response)));
  });
  const protocolVersion = line.view.protocol === "mcp" ? EXTENSION_REVISION : CORE_REVISION;
  const transport = new StreamableHTTPClientTransport(new URL(line.view.detail.endpoint), {
    fetch,
    sessionId,
    protocolVersion,
  });
  const id = crypto.randomUUID();
  const answered = new Promise<Answer>((resolve, reject) => {
    transport.onerror = reject;
    transport.onmessage = (message) => {
      if (isJSONRPCResponse(message) && message.id === id)
        resolve({ status: 200, body: JSON.stringify(message) });
    };
    const onRequestStreamEnd = (): void => resolve({ body: "the stream ended with no response" });
    transport
      .start()
      .then(() => transport.send({ jsonrpc: "2.0", id, ...call }, { onRequestStreamEnd }))
      .catch(reject);
  });
  try {
    const answer = await unlessAborted(answered, line.signal);
    if (call.method === "initialize")
      await transport.send({ jsonrpc: "2.0", method: "notifications/initialized" });
    return { answer, sessionId: transport.sessionId };
  } catch (error) {
    if (error instanceof Refusal) return { answer: error.answer };
    throw error;
  } finally {
    await transport.close();
  }
}

export class Exchanges {
  /** By endpoint. The 2025 revision has sessions, and a server may bind its tasks to them. */
  readonly #sessions = new Map<string, Promise<string | undefined>>();

  async call(line: Line, credential: string, { method, params }: Call): Promise<Answer> {
    if (line.view.protocol === "mcp") {
      const _meta = {
        [PROTOCOL_VERSION_META_KEY]: EXTENSION_REVISION,
        [CLIENT_INFO_META_KEY]: CLIENT_INFO,
        ...(params._meta as JsonObject),
      };
      return (await post(line, credential, undefined, { method, params: { ...params, _meta } }))
        .answer;
    }
    try {
      // Work is sent only once, so a ping finds out first whether the session has expired.
      const isWork = params.task !== undefined;
      const first = isWork ? { method: "ping", params: {} } : { method, params };
      const session = this.#session(line, credential);
      const { answer } = await post(line, credential, await session, first);
      const expired = answer.status === 404 && (await session) !== undefined;
      if (expired) this.#forget(line, session);
      if (!expired && !isWork) return answer;
      return (
        await post(line, credential, await this.#session(line, credential), { method, params })
      ).answer;
    } catch (error) {
      if (error instanceof Refusal) return error.answer;
      throw error;
    }
  }

  #session(line: Line, credential: string): Promise<string | undefined> {
    const known = this.#sessions.get(line.view.detail.endpoint);
    if (known) return known;
    const params = { protocolVersion: CORE_REVISION, capabilities: {}, clientInfo: CLIENT_INFO };
    const session = post(line, credential, undefined, { method: "initialize", params }).then(
      ({ answer, sessionId }) => {
        if (answer.status === 200) return sessionId;
        // A refused token is an answer to the call as well. Anything else is about the handshake.
        if (answer.status === 401 || answer.status === 403) throw new Refusal(answer);
        throw new HoldbackError(
          "unreachable",
          `the MCP handshake got ${answer.status ?? "no answer"}`,
        );
      },
    );
    this.#sessions.set(line.view.detail.endpoint, session);
    session.catch(() => this.#forget(line, session));
    return session;
  }

  #forget({ view }: Line, session: Promise<string | undefined>): void {
    if (this.#sessions.get(view.detail.endpoint) === session)
      this.#sessions.delete(view.detail.endpoint);
  }
}
