// A delegation to the next supplier in a chain, as an effect of this supplier's own work.

import type { Options } from "../core/index.js";
import type { Answer } from "../core/step.js";
import type { Delegation } from "../gate/delegation.js";
import type { Gate } from "../gate/gate.js";
import type { Supplier } from "../gate/supplier.js";
import type { Terms } from "../gate/terms.js";
import type { Command } from "../host/command.js";
import type { Host } from "../host/host.js";
import type { Work } from "./work.js";

export interface OnwardTerms extends Omit<Terms, "key" | "settle" | "supersedes" | "revokeOnStop"> {
  /** Tells several children of one task apart. */
  name?: string | undefined;
}

/** Made by `Ledger.onward`. */
export class Onward {
  readonly #host: Host;
  readonly #gate: Gate;

  /** @internal */
  constructor(host: Host, gate: Gate) {
    this.#host = host;
    this.#gate = gate;
  }

  /** `supplier.delegate`, as an effect of `work`. */
  async delegate<Input, Output>(
    { delegator, id }: Work,
    supplier: Supplier<Input, Output>,
    input: Input,
    { name, ...terms }: OnwardTerms,
  ): Promise<Delegation<Input, Output>> {
    const { child, credentials } = supplier.asChild(this.#gate.host, input, terms);
    const command = { supplier: { delegate: { work: { delegator, id }, name, child } } };
    const given = { credentials, signal: terms.signal };
    const reply = await this.#host.run<{ child: string }>(command, given);
    return (await this.#gate.get<Input, Output>(reply.child)) as Delegation<Input, Output>;
  }

  /** @internal Runs on the chain's gate what the ledger's `command` asks of it. */
  async onGate(asked: Options, command: Command): Promise<Answer> {
    const { credentials } = command.given;
    const { reply, error, thrown } = await this.#gate.host.attempt(asked, { credentials });
    command.thrown = thrown;
    return error ? { raised: error } : { returned: { body: JSON.stringify(reply) } };
  }
}
