import { errorFor, HoldbackError, InvalidInput, NotAllowed, } from "../core/index.js";
import { Host } from "../host/host.js";
import { Body } from "../host/http.js";
import { jsonText, moneyText } from "../json.js";
import { publicKeys } from "../keys.js";
import { checkNames } from "../names.js";
import { ATTRIBUTION, budgetOf, budgetTermsOf, entryOf, journalOf, listOf, } from "./books.js";
import { Delegation } from "./delegation.js";
import { Recipes, } from "./recipe.js";
import { ACCESS_OPTIONS, Supplier } from "./supplier.js";
import { termsOf } from "./terms.js";
const OPTIONS = {
    delegator: true,
    oversight: true,
    credentials: true,
    webhook: true,
    recipes: true,
    requireBudget: true,
    clock: true,
    fetch: true,
    onRecord: true,
    onError: true,
};
const CONNECT_OPTIONS = { ...ACCESS_OPTIONS, card: true, updates: true };
const SHORTEST_SECRET = 16;
const LARGEST_PUSH = 16 * 2 ** 20;
/** The webhook's HTTP status for each of the engine's refusals. */
const PUSH_STATUS = {
    not_allowed: 401,
    not_found: 404,
    invalid_input: 400,
    too_large: 413,
};
/** The buyer's side: holds money for delegated work until it is paid for, or shown to be undone. */
export class Gate {
    #host;
    #delegator;
    #recipes;
    /** `store` is the path of a SQLite file, a postgresql:// URL, or a store of your own. */
    constructor(store, options) {
        checkNames("a gate's options", options, OPTIONS);
        const { delegator, oversight, webhook, recipes = [], requireBudget, ...rest } = options;
        if (webhook && !(webhook.secret?.length >= SHORTEST_SECRET)) {
            throw new InvalidInput(`a webhook's secret needs at least ${SHORTEST_SECRET} characters`);
        }
        const gate = {
            delegator,
            oversight: publicKeys(oversight),
            webhook_url: webhook?.url,
            has_credentials_callback: rest.credentials !== undefined,
            require_budget: Boolean(requireBudget),
        };
        const perform = (action, command) => this.#perform(action, command);
        const webhookSecret = webhook?.secret;
        this.#host = new Host(store, { ...rest, side: { gate }, webhookSecret, perform });
        this.#delegator = delegator;
        this.#recipes = new Recipes(this.#host);
        for (const recipe of recipes)
            this.#recipes.add(recipe);
    }
    /** @internal */
    get host() {
        return this.#host;
    }
    /** @internal */
    get recipes() {
        return this.#recipes;
    }
    /** Creates a budget, or changes its terms. `limit` is as in "50000.00 USD". */
    async setBudget(name, limit, options = {}) {
        await this.#run({ set_budget: { name, limit: moneyText(limit), ...budgetTermsOf(options) } });
    }
    async budget(name) {
        const found = await this.#lookUp({ budget: { name } });
        return found && budgetOf(found);
    }
    /** Stops a budget, and all below it, from admitting anything new until `unfreeze`. */
    freeze(name, options = {}) {
        return this.#setFrozen(name, true, options);
    }
    unfreeze(name, options = {}) {
        return this.#setFrozen(name, false, options);
    }
    /** Lets this store's amounts be written in a unit such as USDC. It may be repeated. */
    async declareUnit(code, decimals) {
        await this.#host.run({ operator: { declare_unit: { code, decimals } } });
    }
    /** The store's entries that fit all that is given, read a page at a time. */
    async *journal(query = {}) {
        for await (const page of this.#pages("journal", journalOf(query))) {
            yield* page.entries.map(entryOf);
        }
    }
    /** Reads an A2A agent's card. `url` is the agent's base URL, or that of the card itself. */
    async connect(url, options = {}) {
        checkNames("a connection's options", options, CONNECT_OPTIONS);
        const { card, updates, ...access } = options;
        return Supplier.connect(this, { a2a: { url, card, updates } }, access);
    }
    /**
     * Guards a function that places an order, such as an HTTP call or a vendor's client. Define each
     * one before `run`, in every process that shares the store.
     */
    effect(name, definition) {
        this.#recipes.addGuarded(name, definition);
        return async (value, terms) => {
            const perform = {
                recipe: name,
                request: jsonText("the request", value),
                terms: termsOf(terms),
            };
            return Delegation.open(this.#host, definition.supplier, { perform }, terms);
        };
    }
    async get(id) {
        const found = await this.#lookUp({ get: { id } });
        return found && new Delegation(this.#host, found.view);
    }
    /** The delegation that a business key names. */
    async find(key) {
        const found = await this.#lookUp({ find: { key } });
        return found && new Delegation(this.#host, found.view);
    }
    /** Every delegation that has not closed, oldest first. A damaged one is reported, and left out. */
    async holds(filter = {}) {
        checkNames("the filters", filter, { supplier: true });
        const found = [];
        let page;
        do {
            page = await this.#run({
                holds: { ...filter, after: page?.after },
            });
            found.push(...page.views.map((view) => new Delegation(this.#host, view)));
        } while (page.after !== null);
        return found;
    }
    /** Those that fit all that is given, closed or not, a page at a time. A damaged one is reported. */
    async *delegations(query = {}) {
        for await (const page of this.#pages("list", listOf(this.#delegator, query))) {
            for (const { id, error } of page.damaged) {
                this.#host.observer.failed(`reading ${id}`, errorFor(error));
            }
            yield* page.delegations.map(({ view }) => new Delegation(this.#host, view));
        }
    }
    /** Stops trusting a supplier: revokes its open delegations, whose ids it gives, and refuses new ones. */
    async revokeIdentity(supplier, reason) {
        return (await this.#run({ revoke_identity: { supplier, reason } })).ids;
    }
    /** Serves the webhook's URL. */
    async receivePush(request) {
        if (!this.#host.options.webhookSecret) {
            throw new NotAllowed("this gate was made without a webhook");
        }
        const { body, truncated } = await new Body(request, LARGEST_PUSH).whole();
        if (truncated)
            return new Response(null, { status: 413 });
        try {
            await this.#run({ receive_push: { headers: [...request.headers], body } });
            return new Response(null, { status: 204 });
        }
        catch (error) {
            const status = error instanceof HoldbackError && PUSH_STATUS[error.code];
            if (!status)
                throw error;
            return new Response(null, { status });
        }
    }
    /** The worker: polls, cancels and compensates, for every delegation in the store, until `signal` or `close`. */
    async run(signal) {
        const exposure = () => this.#run({ exposure: {} });
        const gauges = this.#host.observer.gauge(this.#delegator, exposure);
        try {
            await this.#host.work(signal);
        }
        finally {
            (await gauges)();
        }
    }
    /** In place of `run`, from an alarm or a cron job: does what is due, and gives the next wake-up. */
    runDue() {
        return this.#host.runDue();
    }
    /** Stops the worker and the streams, and closes a store that the gate opened. The holds stay. */
    close() {
        return this.#host.close();
    }
    async #perform(action, command) {
        if (action.recipe)
            return this.#recipes.run(action.recipe, command);
        throw new NotAllowed(`this package cannot perform ${Object.keys(action).join()}`);
    }
    #run(command) {
        return this.#host.run({ buyer: command });
    }
    async #setFrozen(name, frozen, options) {
        checkNames("a freeze's options", options, ATTRIBUTION);
        await this.#host.run({ operator: { freeze: { name, frozen, ...options } } });
    }
    async *#pages(name, fields) {
        let after;
        do {
            const command = { operator: { [name]: { ...fields, after } } };
            const page = await this.#host.run(command);
            yield page;
            after = page.after;
        } while (after !== null);
    }
    async #lookUp(command) {
        const { reply, error } = await this.#host.attempt({ buyer: command });
        if (error && error.code !== "not_found")
            throw errorFor(error);
        return reply;
    }
}
