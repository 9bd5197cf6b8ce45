// Something that changes the world, with its intent saved first.
import { Fenced, HoldbackError, ledger, NotAllowed } from "../core/index.js";
import { canonical } from "../json.js";
import { checkNames } from "../names.js";
import { abortAfter, sleep } from "../waiting.js";
/** Throw this from `apply` only when the downstream system definitely refused. */
export class NotApplied extends HoldbackError {
    name = "NotApplied";
    constructor(message = "the effect was refused", options) {
        super("not_applied", message, options);
    }
}
const REPORT_RETRY_MS = 500;
export function createEffect(journal, observer, kind, definition) {
    const { leaseMs, idempotent } = definition;
    const options = { idempotent, verifiable: definition.verify !== undefined };
    /** A commit that went unreported might outlive its undo, so this outlasts a store that is down. */
    async function report(owner, ticket, committed, writes) {
        for (;;) {
            try {
                return await journal.apply(owner, (state, home, now) => ledger.report(state, home, ticket, committed, now), { also: () => writes });
            }
            catch (error) {
                if (error instanceof HoldbackError)
                    throw error;
                observer.failed(`reporting an effect of ${owner.id}`, error);
                await sleep(REPORT_RETRY_MS);
            }
        }
    }
    async function attempt(owner, { ticket }, key, value, leftMs) {
        // The fence does not abort an attempt: one that is cut short stays in doubt for its whole lease.
        const lease = new AbortController();
        const callOff = abortAfter(lease, leftMs);
        let result;
        try {
            if (leftMs <= 0)
                throw new NotApplied("the lease ended while the intent was being saved");
            result = await definition.apply(value, { key, signal: lease.signal });
        }
        catch (error) {
            if (error instanceof NotApplied)
                await report(owner, ticket, false, []);
            throw error;
        }
        finally {
            callOff();
        }
        const writes = [];
        let step;
        try {
            const params = {
                ...owner,
                effect_key: key,
                result: canonical(`the result of ${kind}`, result),
            };
            writes.push({ name: "save_effect_result", params });
        }
        finally {
            // It has committed, even if its result cannot be stored.
            step = await report(owner, ticket, true, writes);
        }
        if (step.view.fenced) {
            throw new Fenced(`the delegator has taken this work back, so ${kind} will be undone`);
        }
        if (step.decision === "late") {
            throw new NotAllowed(`${kind} committed after its lease ended, so it will be undone`);
        }
        return result;
    }
    return ({ delegator, id }, value, call = {}) => observer.span("effect", { id, kind }, async () => {
        checkNames("a call's options", call, { name: true });
        const owner = { delegator, id };
        const intent = {
            kind,
            name: call.name,
            arguments: canonical(`the value of ${kind}`, value),
            leaseMs,
            options,
        };
        const keyOf = (step) => step.actions[0]?.detail.key;
        let begunAt = 0;
        const step = await journal.apply(owner, (state, home, now) => ledger.begin(state, home, intent, (begunAt = now)), {
            also: (begun) => [
                {
                    name: "insert_effect",
                    params: { ...owner, effect_key: keyOf(begun), kind, arguments: intent.arguments },
                },
            ],
        });
        if (step.decision === "replay")
            return (await journal.effect(owner, keyOf(step))).result;
        return attempt(owner, step.actions[0], keyOf(step), value, begunAt + leaseMs - journal.clock());
    });
}
