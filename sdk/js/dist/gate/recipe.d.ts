import { type JsonObject } from "../core/index.js";
import type { Answer, RecipeCall } from "../core/step.js";
import type { Command } from "../host/command.js";
import type { Host } from "../host/host.js";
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
type Step<Argument, Request, Returns> = (argument: Argument, context: StepContext<Request>) => Returns | PromiseLike<Returns>;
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
    verify?: Step<Order, Request, boolean | {
        fee: string;
    }> | undefined;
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
export type GuardedFunction<Request, Order> = (request: Request, terms: Terms) => Promise<Delegation<never, GuardedResult<Order>>>;
/** How to find, undo and read back the orders of an A2A agent or MCP tool that signs no receipts. */
export declare class Recipe<Request = JsonObject, Order = JsonObject> {
    /** A delegation keeps only this, so a corrected recipe mends the holds that are open. */
    readonly name: string;
    constructor(name: string, definition: RecipeDefinition<Request, Order>);
}
/** The recipes that one gate has declared. */
export declare class Recipes {
    #private;
    constructor(host: Host);
    /** The same recipe may be added again, as by each connection that uses it. */
    add(recipe: Recipe<unknown, unknown>): void;
    addGuarded<Request, Order>(name: string, definition: GuardedFunctionDefinition<Request, Order>): void;
    /** Runs the step that the engine asks for. */
    run(call: RecipeCall, command: Command): Promise<Answer>;
}
export {};
