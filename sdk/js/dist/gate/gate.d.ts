import { type Keys } from "../core/index.js";
import type { CredentialsCallback } from "../host/credentials.js";
import { type Fetch } from "../host/http.js";
import type { ObserverOptions } from "../observer.js";
import type { KeyValueStore, Store } from "../store/store.js";
import { type Attribution, type Budget, type BudgetOptions, type DelegationQuery, type JournalEntry, type JournalQuery } from "./books.js";
import { Delegation } from "./delegation.js";
import type { A2AInput, A2AResult } from "./messages.js";
import { type GuardedFunction, type GuardedFunctionDefinition, type Recipe } from "./recipe.js";
import { Supplier, type ConnectOptions } from "./supplier.js";
export interface Webhook {
    url: string;
    /** Random, and the same in every process. Each delegation's token derives from it. */
    secret: string;
}
export interface GateOptions extends ObserverOptions {
    /** Who you are to your suppliers: their receipts are addressed to this. */
    delegator: string;
    /** The public keys whose rulings count. Needed for a supplier that signs no receipts. */
    oversight?: Keys | undefined;
    /** Gives the credentials of a supplier that this process has not connected to. */
    credentials?: CredentialsCallback | undefined;
    /** Where suppliers send push notifications. Serve it with `receivePush`. */
    webhook?: Webhook | undefined;
    /** Those of suppliers that this process does not connect to, as in a worker, and each `reader`. */
    recipes?: readonly Recipe<unknown, unknown>[] | undefined;
    /** Refuses a hold that counts against no budget. */
    requireBudget?: boolean | undefined;
    /** Unix milliseconds. */
    clock?: (() => number) | undefined;
    /** For mutual TLS, a proxy or a service binding. It must make one request, and never retry. */
    fetch?: Fetch | undefined;
}
/** The buyer's side: holds money for delegated work until it is paid for, or shown to be undone. */
export declare class Gate {
    #private;
    /** `store` is the path of a SQLite file, a postgresql:// URL, or a store of your own. */
    constructor(store: string | Store | KeyValueStore, options: GateOptions);
    /** Creates a budget, or changes its terms. `limit` is as in "50000.00 USD". */
    setBudget(name: string, limit: string, options?: BudgetOptions): Promise<void>;
    budget(name: string): Promise<Budget | undefined>;
    /** Stops a budget, and all below it, from admitting anything new until `unfreeze`. */
    freeze(name: string, options?: Attribution): Promise<void>;
    unfreeze(name: string, options?: Attribution): Promise<void>;
    /** Lets this store's amounts be written in a unit such as USDC. It may be repeated. */
    declareUnit(code: string, decimals: number): Promise<void>;
    /** The store's entries that fit all that is given, read a page at a time. */
    journal(query?: JournalQuery): AsyncGenerator<JournalEntry, void>;
    /** Reads an A2A agent's card. `url` is the agent's base URL, or that of the card itself. */
    connect(url: string, options?: ConnectOptions): Promise<Supplier>;
    /**
     * Guards a function that places an order, such as an HTTP call or a vendor's client. Define each
     * one before `run`, in every process that shares the store.
     */
    effect<Request, Order>(name: string, definition: GuardedFunctionDefinition<Request, Order>): GuardedFunction<Request, Order>;
    get<Input = A2AInput, Output = A2AResult>(id: string): Promise<Delegation<Input, Output> | undefined>;
    /** The delegation that a business key names. */
    find<Input = A2AInput, Output = A2AResult>(key: string): Promise<Delegation<Input, Output> | undefined>;
    /** Every delegation that has not closed, oldest first. A damaged one is reported, and left out. */
    holds<Input = A2AInput, Output = A2AResult>(filter?: {
        supplier?: string | undefined;
    }): Promise<Delegation<Input, Output>[]>;
    /** Those that fit all that is given, closed or not, a page at a time. A damaged one is reported. */
    delegations<Input = A2AInput, Output = A2AResult>(query?: DelegationQuery): AsyncGenerator<Delegation<Input, Output>, void>;
    /** Stops trusting a supplier: revokes its open delegations, whose ids it gives, and refuses new ones. */
    revokeIdentity(supplier: string, reason?: string): Promise<string[]>;
    /** Serves the webhook's URL. */
    receivePush(request: Request): Promise<Response>;
    /** The worker: polls, cancels and compensates, for every delegation in the store, until `signal` or `close`. */
    run(signal?: AbortSignal): Promise<void>;
    /** In place of `run`, from an alarm or a cron job: does what is due, and gives the next wake-up. */
    runDue(): Promise<number | undefined>;
    /** Stops the worker and the streams, and closes a store that the gate opened. The holds stay. */
    close(): Promise<void>;
}
