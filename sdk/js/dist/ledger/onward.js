// A delegation to the next supplier in a chain, as an effect of this supplier's own work.
/** Made by `Ledger.onward`. */
export class Onward {
    #host;
    #gate;
    /** @internal */
    constructor(host, gate) {
        this.#host = host;
        this.#gate = gate;
    }
    /** `supplier.delegate`, as an effect of `work`. */
    async delegate({ delegator, id }, supplier, input, { name, ...terms }) {
        const { child, credentials } = supplier.asChild(this.#gate.host, input, terms);
        const command = { supplier: { delegate: { work: { delegator, id }, name, child } } };
        const given = { credentials, signal: terms.signal };
        const reply = await this.#host.run(command, given);
        return (await this.#gate.get(reply.child));
    }
    /** @internal Runs on the chain's gate what the ledger's `command` asks of it. */
    async onGate(asked, command) {
        const { credentials } = command.given;
        const { reply, error, thrown } = await this.#gate.host.attempt(asked, { credentials });
        command.thrown = thrown;
        return error ? { raised: error } : { returned: { body: JSON.stringify(reply) } };
    }
}
