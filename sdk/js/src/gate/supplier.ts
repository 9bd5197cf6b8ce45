import { InvalidInput, type Keys, type Options } from "../core/index.js";
import type { Credentials } from "../host/credentials.js";
import type { Host } from "../host/host.js";
import { publicKeys } from "../keys.js";
import type { Names } from "../names.js";
import { Delegation } from "./delegation.js";
import type { Gate } from "./gate.js";
import { messageText, type A2AInput, type A2AResult } from "./messages.js";
import type { Recipe } from "./recipe.js";
import { termsOf, type Terms } from "./terms.js";

/** How news of a task arrives. Polling always goes on, as the safety net. */
export type Updates = "push" | "stream" | "poll";

export interface AccessOptions extends Omit<Credentials, "sentToken"> {
  /** Pins the supplier's keys. Otherwise they are the ones that it publishes. */
  keys?: Keys | undefined;
  /** The schemes without scopes, such as an API key, that you hold. */
  holds?: string[] | undefined;
  /** Scopes that the supplier does not state, by operation: `{ cancel: ["tasks:cancel"] }`. */
  require?: Record<string, string[]> | undefined;
  /** The chain that the token came down, first holder first, so that a refusal can name the hop. */
  hops?: { name: string; scopes: string[] }[] | undefined;
  /** For a granted scope, the scopes that it also stands for. */
  aliases?: Record<string, string[]> | undefined;
  /** Enforces a card that declares only A2A 0.x. */
  strict?: boolean | undefined;
  /** Prepared cards, for a refusal to suggest if they would admit the token. */
  others?: string[] | undefined;
  /** The endpoint at which you know this same supplier to have been. Its open holds follow it here. */
  movedFrom?: string | undefined;
  /** Closes holds on your own evidence, if the supplier signs no receipts. */
  recipe?: Recipe<unknown, unknown> | undefined;
}

export interface ConnectOptions extends AccessOptions {
  /** The card's JSON, if you have it already: an extended card, say. */
  card?: string | undefined;
  /** The default is the first of push, stream and poll that is possible. */
  updates?: Updates | undefined;
}

export const ACCESS_OPTIONS: Names<AccessOptions> = {
  token: true,
  controlToken: true,
  headers: true,
  client: true,
  keys: true,
  scopes: true,
  holds: true,
  require: true,
  hops: true,
  aliases: true,
  strict: true,
  others: true,
  movedFrom: true,
  recipe: true,
};

interface Connected {
  connection: string;
  name: string;
  endpoint: string;
  protocol: string;
  cooperative: boolean;
  updates: Updates;
}

/** A connected supplier. */
export class Supplier<Input = A2AInput, Output = A2AResult> {
  /** The identity that its receipts are issued under. */
  readonly name: string;
  readonly endpoint: string;
  /** It speaks the compensation extension, so it can sign receipts. */
  readonly cooperative: boolean;
  readonly updates: Updates;
  readonly #host: Host;
  readonly #connected: Connected;
  readonly #credentials: Credentials;

  private constructor(host: Host, connected: Connected, credentials: Credentials) {
    this.name = connected.name;
    this.endpoint = connected.endpoint;
    this.cooperative = connected.cooperative;
    this.updates = connected.updates;
    this.#host = host;
    this.#connected = connected;
    this.#credentials = credentials;
  }

  /** @internal */
  static async connect<Input, Output>(
    { host, recipes }: Gate,
    to: Options,
    { recipe, ...options }: AccessOptions,
  ): Promise<Supplier<Input, Output>> {
    const { token, controlToken, headers, client, scopes, keys, movedFrom, ...admission } = options;
    const credentials = { token, controlToken, headers, client, scopes };
    if (recipe !== undefined) recipes.add(recipe);
    const connect = {
      to,
      keys: publicKeys(keys),
      admission: JSON.stringify(admission),
      moved_from: movedFrom,
      recipe: recipe?.name,
    };
    const connected = await host.run<Connected>({ buyer: { connect } }, { credentials });
    return new Supplier(host, connected, credentials);
  }

  /**
   * Checks the token, holds the money, and sends the work. Once the hold is saved, whatever the
   * supplier answers is in the delegation's view, and is not thrown.
   */
  async delegate(input: Input, terms: Terms): Promise<Delegation<Input, Output>> {
    const delegate = this.#work(input, terms);
    const opening = { ...terms, credentials: this.#credentials };
    return Delegation.open(this.#host, this.name, { delegate }, opening);
  }

  /** @internal What a chain gives its ledger in place of calling `delegate`. */
  asChild(host: Host, input: Input, terms: Terms): { child: Options; credentials: Credentials } {
    if (host !== this.#host) {
      throw new InvalidInput("the supplier was connected by another gate than ledger.onward's");
    }
    return { child: this.#work(input, terms), credentials: this.#credentials };
  }

  #work(input: Input, terms: Terms): Options {
    const { connection, protocol } = this.#connected;
    return { connection, message: messageText(protocol, input), terms: termsOf(terms) };
  }
}
