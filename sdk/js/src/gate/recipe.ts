// The buyer's own evidence: the user's steps, which the engine runs and judges.

import { InvalidInput, type JsonObject, type Options } from "../core/index.js";
import type { Answer, Handled, RecipeCall } from "../core/step.js";
import type { Command } from "../host/command.js";
import { asFee, NotApplied, returned } from "../host/handled.js";
import type { Host } from "../host/host.js";
import { failed } from "../host/http.js";
import { millis } from "../json.js";
import { checkNames, type Names } from "../names.js";
import { within } from "../waiting.js";
import type { Delegation } from "./delegation.js";
import type { GuardedResult } from "./messages.js";
import type { Terms } from "./terms.js";

/** What every step is told, besides its argument. */
export interface StepContext<Request = JsonObject> {
  /** To pass downstream. An undo has one of its own for each order, the same on every try. */
  key: string;
  /** The function's argument, an MCP call's `{ name, arguments }`, or an A2A `{ message }`. */
  request: Request;
  /** The supplier's task, if one has been seen. */
  taskId: string | undefined;
  /** The latest whole result, in the protocol's own JSON, if one has come. */
  result: unknown;
  /** Aborts when the step's time is up, and not when the caller goes. Pass it downstream. */
  signal: AbortSignal;
}

type Step<Argument, Request, Returns> = (
  argument: Argument,
  context: StepContext<Request>,
) => Returns | PromiseLike<Returns>;

/** Requests and orders are stored, so a step gets them as JSON gives them back. */
export interface RecipeSteps<Request, Order> {
  /** The longest that an order can take to land and to show in `find`. */
  leaseMs?: number | undefined;
  /** The longest that an order which has landed can take to show in `find`. */
  lagMs?: number | undefined;
  /** For how long the supplier answers a repeat of the key with the first order. */
  keyLastsMs?: number | undefined;
  /** An undo that may have started can be made again. */
  repeatable?: boolean | undefined;
  /** Lists the orders that were made under `key`, and no others. */
  find?: Step<Request, Request, readonly Order[]> | undefined;
  /** Makes the supplier refuse `key` from now on. */
  fence?: Step<Request, Request, void | true> | undefined;
  /** Takes an order back. What it returns proves nothing, so it needs `verify`. */
  undo?: Step<Order, Request, unknown> | undefined;
  /** Reads an order afresh: true if it no longer stands, or `{ fee }` if a charge is left. */
  verify?: Step<Order, Request, boolean | { fee: string }> | undefined;
  /** Reads what the supplier kept of an order that is undone, such as "25.00 USD". */
  fee?: Step<Order, Request, string | null | undefined> | undefined;
  /** An order's reference. By default that is its `id`. */
  ref?: Step<Order, Request, string | number> | undefined;
  /** Whether an order has gone through. By default it has. */
  done?: Step<Order, Request, boolean> | undefined;
  /** Whether an answer says that the call definitely had no effect. A tool's error may be text. */
  refused?: Step<Order, Request, boolean> | undefined;
  /** What an order cost, such as "1250.00 USD". By default that is the hold. */
  price?: Step<Order, Request, string> | undefined;
}

export interface RecipeDefinition<Request, Order> extends RecipeSteps<Request, Order> {
  /**
   * Where the key goes. For MCP it is an argument, or a dotted path to one, and by default the key
   * is not sent. For A2A it is a member of the message's metadata, by default "holdback/key".
   */
  key?: string | undefined;
}

export interface GuardedFunctionDefinition<Request, Order> extends RecipeSteps<Request, Order> {
  /** Who takes the orders, such as "https://psp.example". */
  supplier: string;
  /** Places the order, and returns it. Throw `NotApplied` only for a definite refusal. */
  call: Step<Request, Request, Order>;
}

/**
 * Holds the money, and then calls. Once the hold is saved, whatever comes of the call is in the
 * delegation's view, and is not thrown.
 */
export type GuardedFunction<Request, Order> = (
  request: Request,
  terms: Terms,
) => Promise<Delegation<never, GuardedResult<Order>>>;

const STEPS = {
  find: true,
  fence: true,
  undo: true,
  verify: true,
  fee: true,
  ref: true,
  done: true,
  refused: true,
  price: true,
} as const;

const SHARED = { leaseMs: true, lagMs: true, keyLastsMs: true, repeatable: true } as const;
const RECIPE: Names<RecipeDefinition<unknown, unknown>> = { ...SHARED, ...STEPS, key: true };
const GUARDED: Names<GuardedFunctionDefinition<unknown, unknown>> = {
  ...SHARED,
  ...STEPS,
  supplier: true,
  call: true,
};

type Definition = Partial<
  RecipeDefinition<unknown, unknown> & GuardedFunctionDefinition<unknown, unknown>
>;

/** How to find, undo and read back the orders of an A2A agent or MCP tool that signs no receipts. */
export class Recipe<Request = JsonObject, Order = JsonObject> {
  /** A delegation keeps only this, so a corrected recipe mends the holds that are open. */
  readonly name: string;
  /** @internal */
  readonly definition: object;

  constructor(name: string, definition: RecipeDefinition<Request, Order>) {
    checkNames("a recipe's members", definition, RECIPE);
    this.name = name;
    this.definition = definition;
  }
}

/** What the engine is told of a recipe. */
function declaration(definition: Definition): Options {
  const names = ["call", ...Object.keys(STEPS)] as RecipeCall["step"][];
  const steps = names.filter((step) => definition[step] !== undefined);
  const stray = steps.find((step) => typeof definition[step] !== "function");
  if (stray) throw new InvalidInput(`a recipe's ${stray} must be a function`);
  const { supplier, key, repeatable = false } = definition;
  // The engine would refuse its whole configuration, and so every other command of this gate.
  const isText = (value: unknown): boolean => value === undefined || typeof value === "string";
  if (!isText(supplier) || !isText(key) || typeof repeatable !== "boolean") {
    throw new InvalidInput("a recipe's supplier and key are text, and repeatable is a boolean");
  }
  return {
    steps,
    supplier,
    key,
    repeatable,
    lease: millis("leaseMs", definition.leaseMs),
    lag: millis("lagMs", definition.lagMs),
    key_lasts: millis("keyLastsMs", definition.keyLastsMs),
  };
}

/** The recipes that one gate has declared. */
export class Recipes {
  readonly #host: Host;
  readonly #definitions = new Map<string, Definition>();

  constructor(host: Host) {
    this.#host = host;
  }

  /** The same recipe may be added again, as by each connection that uses it. */
  add(recipe: Recipe<unknown, unknown>): void {
    if (!(recipe instanceof Recipe)) throw new InvalidInput("make a recipe with `new Recipe`");
    const { name, definition } = recipe;
    if (this.#definitions.get(name) !== definition) this.#declare(name, definition);
  }

  addGuarded<Request, Order>(
    name: string,
    definition: GuardedFunctionDefinition<Request, Order>,
  ): void {
    checkNames("an effect's members", definition, GUARDED);
    if (!definition.supplier || !definition.call) {
      throw new InvalidInput(`the effect ${JSON.stringify(name)} needs a supplier and a call`);
    }
    this.#declare(name, definition as Definition);
  }

  /** Runs the step that the engine asks for. */
  async run(call: RecipeCall, command: Command): Promise<Answer> {
    const definition = this.#definitions.get(call.recipe);
    const step = definition?.[call.step]?.bind(definition);
    if (!step) return { handled: { undeclared: {} } };
    const ms = Math.min(call.timeout, (call.not_after ?? Infinity) - this.#host.clock());
    if (ms <= 0) return failed("not_started", "its time had passed");
    try {
      const value = await within(ms, command.stop, async (signal) =>
        step(JSON.parse(call.subject), contextOf(call, signal)),
      );
      const fee: Handled | undefined = call.step === "verify" ? asFee(value) : undefined;
      return { handled: fee ?? returned(value, withBigIntegers) };
    } catch (error) {
      if (error instanceof NotApplied) return { handled: { not_applied: {} } };
      // The engine stores only the error's kind, and no caller is thrown it.
      if (!command.stop.aborted) this.#host.observer.failed(`${call.recipe}'s ${call.step}`, error);
      throw error;
    }
  }

  #declare(name: string, definition: Definition): void {
    if (this.#definitions.has(name)) {
      throw new InvalidInput(`this gate already has another recipe named ${JSON.stringify(name)}`);
    }
    const { config } = this.#host;
    const recipes = { ...(config.gate?.recipes as Options), [name]: declaration(definition) };
    config.gate = { ...config.gate, recipes };
    this.#definitions.set(name, definition);
  }
}

const contextOf = (call: RecipeCall, signal: AbortSignal): StepContext<unknown> => ({
  key: call.key,
  request: JSON.parse(call.request),
  taskId: call.task_id ?? undefined,
  result: call.result === null ? undefined : JSON.parse(call.result),
  signal,
});

/** Some vendors' clients give amounts and ids as BigInt, which JSON would refuse. */
const withBigIntegers = (_: string, value: unknown): unknown =>
  typeof value === "bigint" ? String(value) : value;
