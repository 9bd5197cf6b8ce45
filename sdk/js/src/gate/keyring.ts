// Whose credentials go to which peer. They are kept in memory only.

import type { gate, HttpRequest } from "../core/index.js";
import { noCredential, type Credentials, type CredentialSource, type Peer } from "./credentials.js";

/** What another process closes is never forgotten here, hence a bound. */
const MOST_SENDERS = 100_000;

/** A card names its own supplier, so the endpoint is part of the key: no card can borrow a token. */
export const peerKey = ({ supplier, endpoint }: Peer): string =>
  JSON.stringify([supplier, endpoint]);

export const peerOf = ({ id, supplier, protocol, detail }: gate.View): Peer => ({
  supplier,
  endpoint: detail.endpoint,
  protocol,
  delegation: id,
});

/** The credentials among a connection's options, if there are any. */
export function givenIn(options: Credentials): Credentials | undefined {
  const { token, controlToken, headers, client } = options;
  const any = token ?? controlToken ?? headers ?? client;
  return any === undefined ? undefined : { token, controlToken, headers, client };
}

/** Those that sent the work; else those of the supplier's connection; else the callback's. */
export class Keyring {
  readonly #connected = new Map<string, Credentials | undefined>();
  readonly #senders = new Map<string, Credentials>();

  constructor(private readonly source: CredentialSource | undefined) {}

  /** Given no credentials, it keeps those that the gate can already find. */
  connect(peer: Peer, given: Credentials | undefined): void {
    const key = peerKey(peer);
    this.#connected.set(key, given ?? this.#connected.get(key));
  }

  remember(id: string, credentials: Credentials): void {
    this.#senders.set(id, credentials);
    if (this.#senders.size > MOST_SENDERS) this.forget(this.#senders.keys().next().value as string);
  }

  forget(id: string): void {
    this.#senders.delete(id);
  }

  async ofPeer(peer: Peer): Promise<Credentials | undefined> {
    return this.#connected.get(peerKey(peer)) ?? (await this.#ask(peer));
  }

  async of(view: gate.View, credential: HttpRequest["credential"]): Promise<Credentials> {
    if (credential === "none") return {};
    const peer = peerOf(view);
    const tracked = view.authority !== "untracked";
    // A connection's token may be other work's, and revoked with it, so the callback comes first.
    const found =
      this.#senders.get(view.id) ??
      (await (tracked ? this.#ask(peer) : this.ofPeer(peer))) ??
      this.#ofConnection(peer);
    // Revoking any other token would show a denial while the work's own still lets calls in.
    if (tracked && credential !== "control" && found.sentToken === undefined) {
      throw noCredential("the work's token is not known here: give it as `sentToken`");
    }
    return found;
  }

  #ofConnection(peer: Peer): Credentials {
    const key = peerKey(peer);
    if (this.#connected.has(key)) return this.#connected.get(key) ?? {};
    throw noCredential("no credential for this supplier: connect to it, or pass `credentials`");
  }

  async #ask(peer: Peer): Promise<Credentials | undefined> {
    const found = await this.source?.(peer);
    return typeof found === "string" ? { token: found } : found || undefined;
  }
}
