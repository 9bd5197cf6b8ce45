// Budgets in the store. A hold is counted against one in the transaction that saves its step.
import { BudgetExceeded, InvalidInput, money } from "../core/index.js";
const otherCurrency = (budget, currency) => new InvalidInput(`budget "${budget.name}" is in ${budget.currency}, not ${currency}`);
export async function readBudget(database, name) {
    const row = await database.first("read_budget", { name });
    if (!row)
        return undefined;
    const { currency, amount: limit, held, spent, written_off: writtenOff } = row;
    const available = limit - held - spent - writtenOff;
    return { name, currency, limit, held, spent, writtenOff, available };
}
export async function setBudget(database, name, limit) {
    const { minorUnits: amount, currency } = limit;
    const params = { name, currency, amount };
    if (!(await database.transact([{ name: "set_budget", params, guard: true }])))
        return;
    const budget = (await readBudget(database, name));
    if (budget.currency !== currency)
        throw otherCurrency(budget, currency);
    const used = money.format({ minorUnits: budget.limit - budget.available, currency });
    throw new BudgetExceeded(`budget "${name}" already uses ${used}`);
}
/** Why the store refused to count a hold against the budget. */
export async function whyNoRoom(database, name, hold) {
    const { currency } = hold;
    const budget = await readBudget(database, name);
    if (!budget)
        return new InvalidInput(`there is no budget "${name}": set it first`);
    if (budget.currency !== currency)
        return otherCurrency(budget, currency);
    const left = money.format({ minorUnits: budget.available, currency });
    return new BudgetExceeded(`budget "${name}" has ${left} left, and the hold is ${money.format(hold)}. Nothing was sent.`);
}
