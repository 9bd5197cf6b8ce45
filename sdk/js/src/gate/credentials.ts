// Tokens live here, in memory, and reach nothing but a request.

import { HoldbackError, InvalidInput, type admission, type HttpRequest } from "../core/index.js";

/** A bearer token, or a function that gives the current one. */
export type Token = string | (() => string | Promise<string>);

export interface Credentials {
  /** What the work is sent with. Leave it out for an open agent. */
  token?: Token;
  /** A second credential of the same owner, which can still cancel once `token` is revoked. */
  controlToken?: Token;
  /** Sent with every request to the supplier: an API key, say. */
  headers?: Record<string, string>;
  /** The OAuth client that revokes and introspects `token`. */
  client?: { id: string; secret: string };
}

export interface Peer {
  supplier: string;
  endpoint: string;
}

export type CredentialSource = (
  peer: Peer,
) => Credentials | string | undefined | Promise<Credentials | string | undefined>;

/** Forgives what comes along when a token is pasted, or read from a file. */
export async function bearer(token: Token | undefined): Promise<string | undefined> {
  if (token === undefined) return undefined;
  const text = (typeof token === "string" ? token : await token())
    .trim()
    .replace(/^bearer\s+/i, "");
  if (!/^[!-~]+$/.test(text)) {
    throw new InvalidInput("the token is empty, or has a character that a header cannot carry");
  }
  return text;
}

export async function grantOf(
  token: Token | undefined,
  scopes: string | undefined,
): Promise<admission.Grant> {
  const text = await bearer(token);
  return scopes !== undefined || text === undefined ? { scopes: scopes ?? "" } : { token: text };
}

/** A card names its own supplier, so the endpoint is part of the key: no card can borrow a token. */
export const peerKey = ({ supplier, endpoint }: Peer): string =>
  JSON.stringify([supplier, endpoint]);

const formEncode = (text: string): string => new URLSearchParams({ "": text }).toString().slice(1);

export class Keyring {
  readonly #connected = new Map<string, Credentials>();
  readonly #source?: CredentialSource;

  constructor(source: CredentialSource | undefined) {
    this.#source = source;
  }

  /** Connecting with no credentials of one's own leaves those that the gate can already find. */
  async connect(peer: Peer, { token, controlToken, headers, client }: Credentials): Promise<void> {
    if ((token ?? controlToken ?? headers ?? client) === undefined && (await this.find(peer)))
      return;
    this.#connected.set(peerKey(peer), { token, controlToken, headers, client });
  }

  async find(peer: Peer): Promise<Credentials | undefined> {
    const found = this.#connected.get(peerKey(peer)) ?? (await this.#source?.(peer));
    return typeof found === "string" ? { token: found } : found;
  }

  /** The headers and body of `request`, with the credential that it names. */
  async authorize(
    peer: Peer,
    request: Pick<HttpRequest, "headers" | "body" | "credential">,
  ): Promise<{ headers: Headers; body?: string }> {
    const headers = new Headers(request.headers);
    if (request.credential === "none") return { headers, body: request.body };
    const credentials = await this.find(peer);
    if (!credentials) throw new HoldbackError("no_credential", "no credential for this supplier");

    if (request.credential === "client") {
      const token = await bearer(credentials.token);
      const { client } = credentials;
      if (!client || !token)
        throw new HoldbackError("no_credential", "no OAuth client for this supplier");
      headers.set(
        "authorization",
        `Basic ${btoa(`${formEncode(client.id)}:${formEncode(client.secret)}`)}`,
      );
      const form = new URLSearchParams(request.body);
      form.set("token", token);
      return { headers, body: form.toString() };
    }

    for (const [name, value] of Object.entries(credentials.headers ?? {})) headers.set(name, value);
    const control = request.credential === "control" ? credentials.controlToken : undefined;
    const token = await bearer(control ?? credentials.token);
    if (token) headers.set("authorization", `Bearer ${token}`);
    return { headers, body: request.body };
  }
}
