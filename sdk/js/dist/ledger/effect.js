// Something that changes the world. The engine saves its intent first, and judges how it ends.
import { errorFor } from "../core/index.js";
import { asFee, NotApplied, returned } from "../host/handled.js";
import { jsonText, millis } from "../json.js";
import { checkNames } from "../names.js";
import { limited, within } from "../waiting.js";
export function createEffect(host, kind, definition) {
    return async ({ delegator, id }, value, options = {}) => {
        checkNames("a call's options", options, { name: true });
        const effect = {
            work: { delegator, id },
            kind,
            name: options.name,
            arguments: jsonText(`the value of ${kind}`, value),
            lease: millis("leaseMs", definition.leaseMs),
            idempotent: definition.idempotent,
            verifiable: definition.verify !== undefined,
        };
        // The handler gets the caller's very value, and the caller its very result.
        let applied;
        const apply = async (context) => (applied = { result: await definition.apply(value, context) }).result;
        const { reply, error, thrown } = await host.attempt({ supplier: { effect } }, { apply });
        if (!error) {
            return applied ? applied.result : parse(reply.result);
        }
        if (thrown !== undefined && ["not_applied", "callback_failed"].includes(error.code))
            throw thrown;
        throw error.code === "not_applied" ? new NotApplied(error.message) : errorFor(error);
    };
}
const parse = (text) => JSON.parse(text ?? "null") ?? undefined;
/** Runs the handler that the engine asks for. */
export async function runHandler(definition, { role, key, timeout, ...stored }, command) {
    const { apply } = command.given;
    if (role === "apply" && apply) {
        try {
            // It is waited for even after its lease: a commit that nobody reports could outlive its undo.
            return returned(await limited(timeout, command.stop, (signal) => apply({ key, signal })));
        }
        catch (error) {
            if (!(error instanceof NotApplied))
                throw error;
            command.thrown = error;
            return { not_applied: {} };
        }
    }
    const handler = role === "apply" ? undefined : definition?.[role]?.bind(definition);
    if (!handler)
        return { undeclared: {} };
    const outcome = await within(timeout, command.stop, async (signal) => {
        const context = { key, signal, result: parse(stored.result) };
        return handler(JSON.parse(stored.arguments), context);
    });
    if (role === "verify")
        return returned(outcome);
    if (outcome === "not_yet")
        return { not_yet: {} };
    if (outcome === "irreversible")
        return { irreversible: {} };
    return asFee(outcome) ?? returned(outcome);
}
