import {
  errorFor,
  HoldbackError,
  InvalidInput,
  NotAllowed,
  type Keys,
  type Options,
} from "../core/index.js";
import type { Action, Answer, Failure } from "../core/step.js";
import type { Command } from "../host/command.js";
import type { CredentialsCallback } from "../host/credentials.js";
import { Host } from "../host/host.js";
import { Body, type Fetch } from "../host/http.js";
import { jsonText, moneyText } from "../json.js";
import { publicKeys } from "../keys.js";
import { checkNames, type Names } from "../names.js";
import type { Exposure, ObserverOptions } from "../observer.js";
import type { KeyValueStore, Store } from "../store/store.js";
import {
  ATTRIBUTION,
  budgetOf,
  budgetTermsOf,
  entryOf,
  journalOf,
  listOf,
  type Attribution,
  type Budget,
  type BudgetOptions,
  type DelegationQuery,
  type JournalEntry,
  type JournalQuery,
} from "./books.js";
import { Delegation } from "./delegation.js";
import type { A2AInput, A2AResult } from "./messages.js";
import {
  Recipes,
  type GuardedFunction,
  type GuardedFunctionDefinition,
  type Recipe,
} from "./recipe.js";
import { ACCESS_OPTIONS, Supplier, type ConnectOptions } from "./supplier.js";
import { termsOf } from "./terms.js";
import type { RawView } from "./view.js";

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

const OPTIONS: Names<GateOptions> = {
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

const CONNECT_OPTIONS: Names<ConnectOptions> = { ...ACCESS_OPTIONS, card: true, updates: true };

const SHORTEST_SECRET = 16;
const LARGEST_PUSH = 16 * 2 ** 20;

/** The webhook's HTTP status for each of the engine's refusals. */
const PUSH_STATUS: Record<string, number | undefined> = {
  not_allowed: 401,
  not_found: 404,
  invalid_input: 400,
  too_large: 413,
};

/** The buyer's side: holds money for delegated work until it is paid for, or shown to be undone. */
export class Gate {
  readonly #host: Host;
  readonly #delegator: string;
  readonly #recipes: Recipes;

  /** `store` is the path of a SQLite file, a postgresql:// URL, or a store of your own. */
  constructor(store: string | Store | KeyValueStore, options: GateOptions) {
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
    const perform = (action: Action, command: Command) => this.#perform(action, command);
    const webhookSecret = webhook?.secret;
    this.#host = new Host(store, { ...rest, side: { gate }, webhookSecret, perform });
    this.#delegator = delegator;
    this.#recipes = new Recipes(this.#host);
    for (const recipe of recipes) this.#recipes.add(recipe);
  }

  /** @internal */
  get host(): Host {
    return this.#host;
  }

  /** @internal */
  get recipes(): Recipes {
    return this.#recipes;
  }

  /** Creates a budget, or changes its terms. `limit` is as in "50000.00 USD". */
  async setBudget(name: string, limit: string, options: BudgetOptions = {}): Promise<void> {
    await this.#run({ set_budget: { name, limit: moneyText(limit), ...budgetTermsOf(options) } });
  }

  async budget(name: string): Promise<Budget | undefined> {
    const found = await this.#lookUp<Options>({ budget: { name } });
    return found && budgetOf(found);
  }

  /** Stops a budget, and all below it, from admitting anything new until `unfreeze`. */
  freeze(name: string, options: Attribution = {}): Promise<void> {
    return this.#setFrozen(name, true, options);
  }

  unfreeze(name: string, options: Attribution = {}): Promise<void> {
    return this.#setFrozen(name, false, options);
  }

  /** Lets this store's amounts be written in a unit such as USDC. It may be repeated. */
  async declareUnit(code: string, decimals: number): Promise<void> {
    await this.#host.run({ operator: { declare_unit: { code, decimals } } });
  }

  /** The store's entries that fit all that is given, read a page at a time. */
  async *journal(query: JournalQuery = {}): AsyncGenerator<JournalEntry, void> {
    for await (const page of this.#pages<{ entries: Options[] }>("journal", journalOf(query))) {
      yield* page.entries.map(entryOf);
    }
  }

  /** Reads an A2A agent's card. `url` is the agent's base URL, or that of the card itself. */
  async connect(url: string, options: ConnectOptions = {}): Promise<Supplier> {
    checkNames("a connection's options", options, CONNECT_OPTIONS);
    const { card, updates, ...access } = options;
    return Supplier.connect(this, { a2a: { url, card, updates } }, access);
  }

  /**
   * Guards a function that places an order, such as an HTTP call or a vendor's client. Define each
   * one before `run`, in every process that shares the store.
   */
  effect<Request, Order>(
    name: string,
    definition: GuardedFunctionDefinition<Request, Order>,
  ): GuardedFunction<Request, Order> {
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

  async get<Input = A2AInput, Output = A2AResult>(
    id: string,
  ): Promise<Delegation<Input, Output> | undefined> {
    const found = await this.#lookUp<{ view: RawView }>({ get: { id } });
    return found && new Delegation(this.#host, found.view);
  }

  /** The delegation that a business key names. */
  async find<Input = A2AInput, Output = A2AResult>(
    key: string,
  ): Promise<Delegation<Input, Output> | undefined> {
    const found = await this.#lookUp<{ view: RawView }>({ find: { key } });
    return found && new Delegation(this.#host, found.view);
  }

  /** Every delegation that has not closed, oldest first. A damaged one is reported, and left out. */
  async holds<Input = A2AInput, Output = A2AResult>(
    filter: { supplier?: string | undefined } = {},
  ): Promise<Delegation<Input, Output>[]> {
    checkNames("the filters", filter, { supplier: true });
    const found: Delegation<Input, Output>[] = [];
    let page: { views: RawView[]; after: unknown } | undefined;
    do {
      page = await this.#run<NonNullable<typeof page>>({
        holds: { ...filter, after: page?.after },
      });
      found.push(...page.views.map((view) => new Delegation<Input, Output>(this.#host, view)));
    } while (page.after !== null);
    return found;
  }

  /** Those that fit all that is given, closed or not, a page at a time. A damaged one is reported. */
  async *delegations<Input = A2AInput, Output = A2AResult>(
    query: DelegationQuery = {},
  ): AsyncGenerator<Delegation<Input, Output>, void> {
    type Page = { delegations: { view: RawView }[]; damaged: { id: string; error: Failure }[] };
    for await (const page of this.#pages<Page>("list", listOf(this.#delegator, query))) {
      for (const { id, error } of page.damaged) {
        this.#host.observer.failed(`reading ${id}`, errorFor(error));
      }
      yield* page.delegations.map(({ view }) => new Delegation<Input, Output>(this.#host, view));
    }
  }

  /** Stops trusting a supplier: revokes its open delegations, whose ids it gives, and refuses new ones. */
  async revokeIdentity(supplier: string, reason?: string): Promise<string[]> {
    type Revoked = { ids: string[]; failed: [string, Failure][] };
    return (await this.#run<Revoked>({ revoke_identity: { supplier, reason } })).ids;
  }

  /** Serves the webhook's URL. */
  async receivePush(request: Request): Promise<Response> {
    if (!this.#host.options.webhookSecret) {
      throw new NotAllowed("this gate was made without a webhook");
    }
    const { body, truncated } = await new Body(request, LARGEST_PUSH).whole();
    if (truncated) return new Response(null, { status: 413 });
    try {
      await this.#run({ receive_push: { headers: [...request.headers], body } });
      return new Response(null, { status: 204 });
    } catch (error) {
      const status = error instanceof HoldbackError && PUSH_STATUS[error.code];
      if (!status) throw error;
      return new Response(null, { status });
    }
  }

  /** The worker: polls, cancels and compensates, for every delegation in the store, until `signal` or `close`. */
  async run(signal?: AbortSignal): Promise<void> {
    const exposure = () => this.#run<Exposure>({ exposure: {} });
    const gauges = this.#host.observer.gauge(this.#delegator, exposure);
    try {
      await this.#host.work(signal);
    } finally {
      (await gauges)();
    }
  }

  /** In place of `run`, from an alarm or a cron job: does what is due, and gives the next wake-up. */
  runDue(): Promise<number | undefined> {
    return this.#host.runDue();
  }

  /** Stops the worker and the streams, and closes a store that the gate opened. The holds stay. */
  close(): Promise<void> {
    return this.#host.close();
  }

  async #perform(action: Action, command: Command): Promise<Answer> {
    if (action.recipe) return this.#recipes.run(action.recipe, command);
    throw new NotAllowed(`this package cannot perform ${Object.keys(action).join()}`);
  }

  #run<Reply>(command: Options): Promise<Reply> {
    return this.#host.run({ buyer: command });
  }

  async #setFrozen(name: string, frozen: boolean, options: Attribution): Promise<void> {
    checkNames("a freeze's options", options, ATTRIBUTION);
    await this.#host.run({ operator: { freeze: { name, frozen, ...options } } });
  }

  async *#pages<Page>(name: string, fields: Options): AsyncGenerator<Page, void> {
    let after: unknown;
    do {
      const command = { operator: { [name]: { ...fields, after } } };
      const page = await this.#host.run<Options>(command);
      yield page as Awaited<Page>;
      after = page.after;
    } while (after !== null);
  }

  async #lookUp<Reply>(command: Options): Promise<Reply | undefined> {
    const { reply, error } = await this.#host.attempt({ buyer: command });
    if (error && error.code !== "not_found") throw errorFor(error);
    return reply as Reply | undefined;
  }
}
