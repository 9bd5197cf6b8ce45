// What a peer is called with, and how that is put on a request.

import { HoldbackError, InvalidInput, type HttpRequest } from "../core/index.js";

/** A bearer token, or a function that gives the current one. */
export type Token = string | (() => string | Promise<string>);

/** The client that the work's token was issued to, and which revokes and introspects it. */
export interface OAuthClient {
  id: string;
  /** Sent by HTTP Basic. Without one, the client only names itself. */
  secret?: string;
}

export interface Credentials {
  /** What the work is sent with. Leave it out for an open agent. */
  token?: Token;
  /** A second credential of the same owner, which can still cancel once `token` is revoked. */
  controlToken?: Token;
  /** Sent with every request to the supplier: an API key, say. */
  headers?: Record<string, string>;
  client?: OAuthClient;
  /** For work with an `authority`: the very token that `peer.delegation` was sent with. */
  sentToken?: string;
}

/** Where requests go. Any card can claim any supplier's name, so choose a token by `endpoint`. */
export interface Peer {
  supplier: string;
  endpoint: string;
  protocol: string;
  /** The id of the delegation that the request is about, if there is one yet. */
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

export const noCredential = (why: string): HoldbackError => new HoldbackError("no_credential", why);

/** Fixes the work's token as the one to revoke, having seen that it can be revoked on its own. */
export async function revocable(credentials: Credentials): Promise<Credentials> {
  const token = await bearer(credentials.token);
  if (token === undefined || !credentials.client) {
    throw new InvalidInput("to revoke the work's token, connect with `token` and `client`");
  }
  if (token === (await bearer(credentials.controlToken))) {
    throw new InvalidInput("the control token is the work's token, and would be revoked with it");
  }
  return { ...credentials, token, sentToken: token };
}

const formEncode = (text: string): string => new URLSearchParams({ "": text }).toString().slice(1);

/** `init` with the named credential. It follows no redirect, which would carry that elsewhere. */
export async function authorized(
  credentials: Credentials,
  credential: HttpRequest["credential"],
  init: RequestInit,
): Promise<RequestInit> {
  const headers = new Headers(init.headers);
  const request = { ...init, headers, redirect: "manual" as const };
  if (credential === "none") return request;
  const work = credentials.sentToken ?? credentials.token;

  if (credential === "client") {
    const token = await bearer(work);
    const { client } = credentials;
    if (!client || !token) throw noCredential("no OAuth client for this supplier");
    const form = new URLSearchParams(init.body as string | undefined);
    form.set("token", token);
    if (client.secret === undefined) {
      form.set("client_id", client.id);
    } else {
      const pair = `${formEncode(client.id)}:${formEncode(client.secret)}`;
      headers.set("authorization", `Basic ${btoa(pair)}`);
    }
    return { ...request, body: form.toString() };
  }

  for (const [name, value] of Object.entries(credentials.headers ?? {})) headers.set(name, value);
  const token = await bearer(credential === "control" ? (credentials.controlToken ?? work) : work);
  if (token) headers.set("authorization", `Bearer ${token}`);
  return request;
}
