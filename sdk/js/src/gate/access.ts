// Whether the credentials cover the work.

import { admission, type Keys, type Options } from "../core/index.js";
import type { Names } from "../names.js";
import { bearer, type Credentials } from "./credentials.js";
import type { Terms } from "./terms.js";

export interface AccessOptions extends Omit<Credentials, "sentToken"> {
  /** Pins the supplier's keys. Otherwise they are the ones that it publishes. */
  keys?: Keys;
  /** What an opaque token grants, separated by spaces. */
  scopes?: string;
  /** The schemes without scopes, such as an API key, that you hold. */
  holds?: string[];
  /** Scopes that the supplier does not state, by operation: `{ cancel: ["tasks:cancel"] }`. */
  require?: Record<string, string[]>;
  /** The chain that the token came down, first holder first, so that a refusal can name the hop. */
  hops?: { name: string; scopes: string[] }[];
  /** For a granted scope, the scopes that it also stands for. */
  aliases?: Record<string, string[]>;
  /** Enforces a card that declares only A2A 0.x. */
  strict?: boolean;
  /** Prepared cards, for a refusal to suggest if they would admit the token. */
  others?: string[];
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
};

export interface Requirements {
  /** From `admission.prepare`. */
  prepared: string;
  /** The optional operations that will be used. */
  uses: string[];
}

export class Admission {
  readonly #warned = new Set<string>();

  constructor(
    private readonly requirements: Requirements,
    private readonly options: AccessOptions,
    private readonly clock: () => number,
  ) {}

  /** Throws `CapabilityScopeDivergence`, or gives the credentials with the token that it judged. */
  async admit(credentials: Credentials, work: Terms): Promise<Credentials> {
    const { skill, anySkill, deadline, authority } = work;
    const { controlToken } = credentials;
    const horizon = deadline?.valueOf();
    const token = await bearer(credentials.token);
    const refreshable = typeof credentials.token === "function" && !authority;
    this.#judge(token, {
      skill,
      any_skill: anySkill,
      hops: this.options.hops,
      horizon,
      refreshable,
    });
    if (controlToken !== undefined) {
      // It starts no skill and came down no chain, but it reads, cancels and compensates.
      const lifetime = { horizon, refreshable: typeof controlToken === "function" };
      this.#judge(await bearer(controlToken), { any_skill: true, ...lifetime });
    }
    return { ...credentials, token };
  }

  #judge(token: string | undefined, asked: Options): void {
    const { prepared, uses } = this.requirements;
    const { scopes, holds, require, aliases, strict, others } = this.options;
    const grant =
      scopes !== undefined || token === undefined ? { scopes: scopes ?? "" } : { token };
    const options = { uses, holds, require, aliases, strict, others, ...asked };
    const { detail } = admission.admit(prepared, grant, options, this.clock());
    for (const warning of [detail.message ?? [], detail.warnings ?? []].flat() as string[]) {
      if (!this.#warned.has(warning)) console.warn(`holdback: admitted with a warning: ${warning}`);
      this.#warned.add(warning);
    }
  }
}
