// Where credentials are kept: in memory only. The engine chooses among them, and reads them.

import { InvalidInput } from "../core/index.js";
import type { Answer, CredentialsWanted, Secret, Source } from "../core/step.js";

/** What an OAuth token endpoint answered. */
export interface TokenResponse {
  access_token: string;
}

/** A bearer token or a token response, or a function that gives the current one. */
export type Token =
  string | TokenResponse | (() => string | TokenResponse | Promise<string | TokenResponse>);

/** The client that the work's token was issued to, and which revokes and introspects it. */
export interface OAuthClient {
  id: string;
  /** Sent by HTTP Basic. Without one, the client only names itself. */
  secret?: string | undefined;
}

export interface Credentials {
  /** What the work is sent with. Leave it out for an open agent. */
  token?: Token | undefined;
  /** A second credential of the same owner, which can still cancel once `token` is revoked. */
  controlToken?: Token | undefined;
  /** Sent with every request to the supplier: an API key, say. */
  headers?: Record<string, string> | undefined;
  client?: OAuthClient | undefined;
  /** For work with an `authority`: the very token that `peer.delegation` was sent with. */
  sentToken?: string | undefined;
  /** What an opaque token grants, separated by spaces. */
  scopes?: string | undefined;
}

/** Where requests go. Any card can claim any supplier's name, so choose a token by `endpoint`. */
export interface Peer {
  supplier: string;
  endpoint: string;
  protocol: string;
  /** The id of the delegation that the request is about, if there is one yet. */
  delegation?: string;
}

export type CredentialsCallback = (
  peer: Peer,
) => Credentials | string | undefined | Promise<Credentials | string | undefined>;

/** The credentials that were given with a command, and those that it last found. */
export interface InUse {
  given: Credentials | undefined;
  found?: Credentials | undefined;
}

/** What another process closes is never forgotten here, hence a bound. */
const MOST_SENDERS = 100_000;

const MEMBERS = {
  token: "token",
  control_token: "controlToken",
  sent_token: "sentToken",
  scopes: "scopes",
} as const satisfies Record<Secret, keyof Credentials>;

const peerKey = ({ supplier, endpoint }: { supplier: string; endpoint: string }): string =>
  JSON.stringify([supplier, endpoint]);

async function textOf(secret: Token): Promise<string> {
  const value: unknown = typeof secret === "function" ? await secret() : secret;
  if (typeof value === "string") return value;
  if (typeof value === "object" && value !== null) return JSON.stringify(value);
  throw new InvalidInput("a token is text, or a token response");
}

export class CredentialSources {
  readonly #connections = new Map<string, Credentials>();
  readonly #senders = new Map<string, Credentials>();
  readonly #callback: CredentialsCallback | undefined;

  constructor(callback: CredentialsCallback | undefined) {
    this.#callback = callback;
  }

  connected(peer: { supplier: string; endpoint: string }, { given }: InUse): void {
    this.#connections.set(peerKey(peer), given ?? {});
  }

  sent(id: string, sentToken: string | null, { given, found }: InUse): void {
    // A token that is to be revoked stays with its own client, even if the callback gave them.
    const credentials = sentToken === null ? (given ?? found) : { ...(found ?? given), sentToken };
    this.#senders.set(id, credentials ?? {});
    if (this.#senders.size > MOST_SENDERS) this.forget(this.#senders.keys().next().value as string);
  }

  forget(id: string): void {
    this.#senders.delete(id);
  }

  async find(wanted: CredentialsWanted, inUse: InUse): Promise<Answer> {
    for (const source of wanted.sources) {
      const found = await this.#from(source, wanted, inUse);
      if (!found) continue;
      inUse.found = found;
      const secrets: Partial<Record<Secret, unknown>> = {};
      for (const name of wanted.secrets) {
        const secret = found[MEMBERS[name]];
        if (secret === undefined || secret === null) continue;
        const renewable = typeof secret === "function";
        secrets[name] = { text: await textOf(secret), renewable };
        if (wanted.first_only) break;
      }
      const client = found.client && { id: found.client.id, secret: found.client.secret };
      const headers = Object.entries(found.headers ?? {});
      return { credentials: { source, secrets, client, headers } };
    }
    return { credentials: null };
  }

  async #from(
    source: Source,
    { peer }: CredentialsWanted,
    { given }: InUse,
  ): Promise<Credentials | undefined> {
    if (source === "given" || !peer) return given;
    if (source === "sender") return this.#senders.get(peer.delegation);
    if (source === "connection") return this.#connections.get(peerKey(peer));
    const { delegation, ...where } = peer;
    const found = await this.#callback?.(delegation ? { ...where, delegation } : where);
    return typeof found === "string" ? { token: found } : found || undefined;
  }
}
