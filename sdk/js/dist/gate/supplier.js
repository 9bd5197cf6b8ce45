import { InvalidInput } from "../core/index.js";
import { publicKeys } from "../keys.js";
import { Delegation } from "./delegation.js";
import { messageText } from "./messages.js";
import { termsOf } from "./terms.js";
export const ACCESS_OPTIONS = {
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
/** A connected supplier. */
export class Supplier {
    /** The identity that its receipts are issued under. */
    name;
    endpoint;
    /** It speaks the compensation extension, so it can sign receipts. */
    cooperative;
    updates;
    #host;
    #connected;
    #credentials;
    constructor(host, connected, credentials) {
        this.name = connected.name;
        this.endpoint = connected.endpoint;
        this.cooperative = connected.cooperative;
        this.updates = connected.updates;
        this.#host = host;
        this.#connected = connected;
        this.#credentials = credentials;
    }
    /** @internal */
    static async connect({ host, recipes }, to, { recipe, ...options }) {
        const { token, controlToken, headers, client, scopes, keys, movedFrom, ...admission } = options;
        const credentials = { token, controlToken, headers, client, scopes };
        if (recipe !== undefined)
            recipes.add(recipe);
        const connect = {
            to,
            keys: publicKeys(keys),
            admission: JSON.stringify(admission),
            moved_from: movedFrom,
            recipe: recipe?.name,
        };
        const connected = await host.run({ buyer: { connect } }, { credentials });
        return new Supplier(host, connected, credentials);
    }
    /**
     * Checks the token, holds the money, and sends the work. Once the hold is saved, whatever the
     * supplier answers is in the delegation's view, and is not thrown.
     */
    async delegate(input, terms) {
        const delegate = this.#work(input, terms);
        const opening = { ...terms, credentials: this.#credentials };
        return Delegation.open(this.#host, this.name, { delegate }, opening);
    }
    /** @internal What a chain gives its ledger in place of calling `delegate`. */
    asChild(host, input, terms) {
        if (host !== this.#host) {
            throw new InvalidInput("the supplier was connected by another gate than ledger.onward's");
        }
        return { child: this.#work(input, terms), credentials: this.#credentials };
    }
    #work(input, terms) {
        const { connection, protocol } = this.#connected;
        return { connection, message: messageText(protocol, input), terms: termsOf(terms) };
    }
}
