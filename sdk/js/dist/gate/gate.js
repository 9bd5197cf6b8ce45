import { A2AProtocol } from "../a2a/client.js";
import { connect } from "../a2a/connect.js";
import { Inbox } from "../a2a/webhook.js";
import { gate, money, NotAllowed } from "../core/index.js";
import { publicKeys } from "../keys.js";
import { checkNames } from "../names.js";
import { Observer } from "../observer.js";
import { Database } from "../store/database.js";
import { Worker } from "../worker.js";
import { Book } from "./book.js";
import { readBudget, setBudget } from "./budget.js";
import { Courier } from "./courier.js";
import { Delegation } from "./delegation.js";
import { DueDelegations } from "./due.js";
import { Keyring } from "./keyring.js";
const OPTIONS = {
    delegator: true,
    oversight: true,
    credentials: true,
    webhook: true,
    clock: true,
    fetch: true,
    onRecord: true,
    onError: true,
};
/** The buyer's side: holds money for delegated work until it is paid for, or shown to be undone. */
export class Gate {
    /** @internal */
    services;
    #a2a;
    #worker;
    /** `store` is the path of a SQLite file, a postgresql:// URL, or a `Store`. */
    constructor(store, options) {
        checkNames("a gate's options", options, OPTIONS);
        const { delegator, clock = Date.now, fetch = (url, init) => globalThis.fetch(url, init), } = options;
        const database = new Database(store);
        const observer = new Observer(options);
        const book = new Book(database, clock, observer, ({ view, wakeAt }) => {
            if (wakeAt !== undefined)
                this.#worker.expect(wakeAt);
            else if (view.obligation === "closed")
                keyring.forget(view.id);
        });
        const keyring = new Keyring(options.credentials);
        const courier = new Courier(book, keyring, observer, fetch);
        const oversight = publicKeys(options.oversight);
        this.services = {
            delegator,
            oversight,
            book,
            courier,
            keyring,
            observer,
            fetch,
            suppliers: new Map(),
        };
        this.#worker = new Worker(new DueDelegations(delegator, book, courier), database, clock, observer);
        this.#a2a = new A2AProtocol(options.webhook && new Inbox(options.webhook, book));
        courier.use(this.#a2a);
    }
    /** Creates a budget, or changes its limit, such as "50000.00 USD". */
    async setBudget(name, limit) {
        await setBudget(this.services.book.database, name, money.parse(limit));
    }
    budget(name) {
        return readBudget(this.services.book.database, name);
    }
    /** Reads an A2A agent's card. `url` is the agent's base URL, or that of the card itself. */
    connect(url, options = {}) {
        return connect(this.services, this.#a2a, url, options);
    }
    async get(id) {
        return this.#handle(await this.services.book.load(id));
    }
    /** The delegation that a business key names. */
    async find(key) {
        return this.#handle(await this.services.book.loadByKey(this.services.delegator, key));
    }
    /** Every delegation that has not closed, oldest first. A damaged one is reported, and left out. */
    async holds(filter = {}) {
        checkNames("the filters", filter, { supplier: true });
        const { supplier } = filter;
        const { book, delegator, observer } = this.services;
        const rows = await book.database.read("open_delegations", { delegator, supplier });
        return rows.flatMap((row) => {
            try {
                return this.#handle(row) ?? [];
            }
            catch (error) {
                observer.failed(`reading delegation ${row.id}`, error);
                return [];
            }
        });
    }
    /** Stops trusting a supplier: revokes its open delegations, whose ids it gives, and refuses new ones. */
    revokeIdentity(supplier, reason) {
        return this.services.book.revokeIdentity(supplier, reason);
    }
    /** Serves the webhook's URL. */
    async receivePush(request) {
        if (!this.#a2a.inbox)
            throw new NotAllowed("this gate was made without a webhook");
        return this.#a2a.inbox.receive(request);
    }
    /** The worker: polls, cancels and compensates, for every delegation in the store, until `signal` or `close`. */
    async run(signal) {
        const { observer, book, delegator } = this.services;
        const gauges = observer.gauge(delegator, () => book.exposure(delegator));
        try {
            await this.#worker.run(signal);
        }
        finally {
            (await gauges)();
        }
    }
    /** In place of `run`, from an alarm or a cron job: does what is due, and gives the next wake-up. */
    runDue() {
        return this.#worker.runDue();
    }
    /** Stops the worker and the streams, and closes a store that the gate opened. The holds stay. */
    async close() {
        await this.#worker.stop();
        await this.services.courier.close();
        await this.services.book.database.close();
    }
    #handle(stored) {
        const view = stored && gate.inspect(stored.state, this.services.book.clock());
        return view?.delegator === this.services.delegator
            ? new Delegation(this.services, view)
            : undefined;
    }
}
