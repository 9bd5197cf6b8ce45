// Tokens live here, in memory, and reach nothing but a request.

import { HoldbackError, InvalidInput, type gate, type HttpRequest } from "../core/index.js";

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
  /** The id of the delegation that the request is about, if there is one. */
  delegation?: string;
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
  if (text.startsWith("{"))
    throw new InvalidInput("the token is JSON: pass its access_token alone");
  if (!/^[!-~]+$/.test(text)) {
    throw new InvalidInput("the token is empty, or has a character that a header cannot carry");
  }
  return text;
}

/** A card names its own supplier, so the endpoint is part of the key: no card can borrow a token. */
export const peerKey = ({ supplier, endpoint }: Peer): string =>
  JSON.stringify([supplier, endpoint]);

const formEncode = (text: string): string => new URLSearchParams({ "": text }).toString().slice(1);

/** `init` with the named credential. It follows no redirect, which would carry that elsewhere. */
export async function authorized(
  credentials: Credentials | undefined,
  credential: HttpRequest["credential"],
  init: RequestInit,
): Promise<RequestInit> {
  const headers = new Headers(init.headers);
  const request = { ...init, headers, redirect: "manual" as const };
  if (credential === "none") return request;
  if (!credentials) throw new HoldbackError("no_credential", "no credential for this supplier");

  if (credential === "client") {
    const token = await bearer(credentials.token);
    const { client } = credentials;
    if (!client || !token)
      throw new HoldbackError("no_credential", "no OAuth client for this supplier");
    headers.set(
      "authorization",
      `Basic ${btoa(`${formEncode(client.id)}:${formEncode(client.secret)}`)}`,
    );
    const form = new URLSearchParams(init.body as string | undefined);
    form.set("token", token);
    return { ...request, body: form.toString() };
  }

  for (const [name, value] of Object.entries(credentials.headers ?? {})) headers.set(name, value);
  const control = credential === "control" ? credentials.controlToken : undefined;
  const token = await bearer(control ?? credentials.token);
  if (token) headers.set("authorization", `Bearer ${token}`);
  return request;
}

export class Keyring {
  readonly #connected = new Map<string, Credentials>();
  /** Suppliers that were connected to with no credential. */
  readonly #open = new Set<string>();
  readonly #pinned = new Map<string, Credentials>();
  readonly #source?: CredentialSource;

  constructor(source: CredentialSource | undefined) {
    this.#source = source;
  }

  /** Registers what `connect` was given. Given nothing, it keeps what the gate can already find. */
  connect(
    peer: Peer,
    { token, controlToken, headers, client }: Credentials,
  ): () => Promise<Credentials> {
    if ((token ?? controlToken ?? headers ?? client) !== undefined) {
      const own = { token, controlToken, headers, client };
      this.#connected.set(peerKey(peer), own);
      return async () => own;
    }
    this.#open.add(peerKey(peer));
    return async () => (await this.#find(peer)) ?? {};
  }

  /** Ties a delegation to the very token that was admitted. */
  pin(id: string, credentials: Credentials): void {
    this.#pinned.set(id, credentials);
  }

  unpin(id: string): void {
    this.#pinned.delete(id);
  }

  async of({ id, supplier, detail, authority }: gate.View): Promise<Credentials | undefined> {
    const peer = { supplier, endpoint: detail.endpoint, delegation: id };
    // A token that is to be revoked is its delegation's alone: the connection's would be another's.
    return this.#pinned.get(id) ?? (authority === "untracked" ? this.#find(peer) : this.#ask(peer));
  }

  async #find(peer: Peer): Promise<Credentials | undefined> {
    const key = peerKey(peer);
    return (
      this.#connected.get(key) ?? (await this.#ask(peer)) ?? (this.#open.has(key) ? {} : undefined)
    );
  }

  async #ask(peer: Peer): Promise<Credentials | undefined> {
    const found = await this.#source?.(peer);
    return typeof found === "string" ? { token: found } : found;
  }
}
