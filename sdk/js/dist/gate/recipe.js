// The buyer's own evidence: the user's steps, which the engine runs and judges.
import { InvalidInput } from "../core/index.js";
import { asFee, NotApplied, returned } from "../host/handled.js";
import { failed } from "../host/http.js";
import { millis } from "../json.js";
import { checkNames } from "../names.js";
import { within } from "../waiting.js";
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
};
const SHARED = { leaseMs: true, lagMs: true, keyLastsMs: true, repeatable: true };
const RECIPE = { ...SHARED, ...STEPS, key: true };
const GUARDED = {
    ...SHARED,
    ...STEPS,
    supplier: true,
    call: true,
};
/** How to find, undo and read back the orders of an A2A agent or MCP tool that signs no receipts. */
export class Recipe {
    /** A delegation keeps only this, so a corrected recipe mends the holds that are open. */
    name;
    /** @internal */
    definition;
    constructor(name, definition) {
        checkNames("a recipe's members", definition, RECIPE);
        this.name = name;
        this.definition = definition;
    }
}
/** What the engine is told of a recipe. */
function declaration(definition) {
    const names = ["call", ...Object.keys(STEPS)];
    const steps = names.filter((step) => definition[step] !== undefined);
    const stray = steps.find((step) => typeof definition[step] !== "function");
    if (stray)
        throw new InvalidInput(`a recipe's ${stray} must be a function`);
    const { supplier, key, repeatable = false } = definition;
    // The engine would refuse its whole configuration, and so every other command of this gate.
    const isText = (value) => value === undefined || typeof value === "string";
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
    #host;
    #definitions = new Map();
    constructor(host) {
        this.#host = host;
    }
    /** The same recipe may be added again, as by each connection that uses it. */
    add(recipe) {
        if (!(recipe instanceof Recipe))
            throw new InvalidInput("make a recipe with `new Recipe`");
        const { name, definition } = recipe;
        if (this.#definitions.get(name) !== definition)
            this.#declare(name, definition);
    }
    addGuarded(name, definition) {
        checkNames("an effect's members", definition, GUARDED);
        if (!definition.supplier || !definition.call) {
            throw new InvalidInput(`the effect ${JSON.stringify(name)} needs a supplier and a call`);
        }
        this.#declare(name, definition);
    }
    /** Runs the step that the engine asks for. */
    async run(call, command) {
        const definition = this.#definitions.get(call.recipe);
        const step = definition?.[call.step]?.bind(definition);
        if (!step)
            return { handled: { undeclared: {} } };
        const ms = Math.min(call.timeout, (call.not_after ?? Infinity) - this.#host.clock());
        if (ms <= 0)
            return failed("not_started", "its time had passed");
        try {
            const value = await within(ms, command.stop, async (signal) => step(JSON.parse(call.subject), contextOf(call, signal)));
            const fee = call.step === "verify" ? asFee(value) : undefined;
            return { handled: fee ?? returned(value, withBigIntegers) };
        }
        catch (error) {
            if (error instanceof NotApplied)
                return { handled: { not_applied: {} } };
            // The engine stores only the error's kind, and no caller is thrown it.
            if (!command.stop.aborted)
                this.#host.observer.failed(`${call.recipe}'s ${call.step}`, error);
            throw error;
        }
    }
    #declare(name, definition) {
        if (this.#definitions.has(name)) {
            throw new InvalidInput(`this gate already has another recipe named ${JSON.stringify(name)}`);
        }
        const { config } = this.#host;
        const recipes = { ...config.gate?.recipes, [name]: declaration(definition) };
        config.gate = { ...config.gate, recipes };
        this.#definitions.set(name, definition);
    }
}
const contextOf = (call, signal) => ({
    key: call.key,
    request: JSON.parse(call.request),
    taskId: call.task_id ?? undefined,
    result: call.result === null ? undefined : JSON.parse(call.result),
    signal,
});
/** Some vendors' clients give amounts and ids as BigInt, which JSON would refuse. */
const withBigIntegers = (_, value) => typeof value === "bigint" ? String(value) : value;
