// Budgets, the journal and lists of delegations: as users write and read them, and as the engine does.
import { millis, moneyText } from "../json.js";
import { publicKeys } from "../keys.js";
import { checkNames } from "../names.js";
export const ATTRIBUTION = { by: true, reason: true };
const BUDGET_OPTIONS = {
    ...ATTRIBUTION,
    parent: true,
    period: true,
    perCall: true,
    supplier: true,
    approvalOver: true,
    approvalKeys: true,
    clear: true,
    force: true,
};
const QUERY = {
    budget: true,
    label: true,
    actor: true,
    since: true,
    until: true,
    newestFirst: true,
};
const JOURNAL_QUERY = { ...QUERY, period: true, delegation: true };
const DELEGATION_QUERY = {
    ...QUERY,
    obligations: true,
    disputed: true,
    needsPerson: true,
    supplier: true,
    reference: true,
};
const snakeCase = (name) => name.replace(/[A-Z]/g, (it) => `_${it.toLowerCase()}`);
/** The members of the engine's `raw` that are set, under this package's `names` for them. */
export function membersOf(raw, names) {
    const members = names.map((name) => [name, raw[snakeCase(name)]]);
    return Object.fromEntries(members.filter(([, it]) => it !== null && it !== undefined));
}
export function budgetTermsOf(options) {
    checkNames("a budget's options", options, BUDGET_OPTIONS);
    const { perCall, approvalOver, approvalKeys, clear, ...same } = options;
    return {
        ...same,
        per_call: moneyText(perCall),
        approval_over: moneyText(approvalOver),
        approval_keys: publicKeys(approvalKeys),
        clear: clear?.map(snakeCase),
    };
}
export const budgetOf = (raw) => membersOf(raw, [
    ...["name", "currency", "limit", "held", "spent", "writtenOff", "available"],
    ...["parent", "period", "perCall", "supplier", "approvalOver", "frozen"],
    ...["currentPeriod", "resetsAt"],
]);
export function entryOf(raw) {
    const budgets = raw.budgets;
    const same = membersOf(raw, [
        ...["id", "at", "event", "delegation", "supplier", "actor", "labels", "currency"],
        ...["held", "spent", "writtenOff", "limit", "by", "reason"],
    ]);
    return { ...same, budgets: Object.fromEntries(budgets.map((it) => [it.name, it.period])) };
}
function paged({ since, until, newestFirst, ...same }, more = {}) {
    const between = { since: millis("since", since), until: millis("until", until) };
    return { query: { ...same, ...between, ...more }, newest_first: newestFirst };
}
/** The arguments of the engine's `journal`. */
export function journalOf(query) {
    checkNames("the filters", query, JOURNAL_QUERY);
    return paged(query);
}
/** The arguments of the engine's `list`. */
export function listOf(delegator, query) {
    checkNames("the filters", query, DELEGATION_QUERY);
    const { needsPerson, ...rest } = query;
    return paged(rest, { all: true, delegator, needs_person: needsPerson });
}
