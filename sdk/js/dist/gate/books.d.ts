import type { gate, Keys, Options } from "../core/index.js";
import { type Names } from "../names.js";
/** Amounts are in minor units. With a `period`, the totals are those of the `currentPeriod`. */
export interface Budget {
    name: string;
    currency: string;
    limit: number;
    held: number;
    spent: number;
    writtenOff: number;
    /** What is left of its own limit. A parent may have less. */
    available: number;
    parent?: string;
    period?: string;
    perCall?: number;
    supplier?: string;
    approvalOver?: number;
    frozen?: boolean;
    /** As in "2026-12". */
    currentPeriod?: string;
    resetsAt?: number;
}
/** Who does something and why, for the journal. */
export interface Attribution {
    by?: string | undefined;
    reason?: string | undefined;
}
/** A term that is left out stays as it is. */
export interface BudgetOptions extends Attribution {
    /** A budget that its holds count against too. */
    parent?: string | undefined;
    /** "day", "week", "month", "quarter" or "year": in UTC, or as in "month+02:00". */
    period?: string | undefined;
    /** The most that one hold may be. */
    perCall?: string | undefined;
    /** Every hold for this supplier counts against it, named or not. */
    supplier?: string | undefined;
    /** A larger hold is not sent until it is approved. */
    approvalOver?: string | undefined;
    /** Who may approve. By default, the oversight keys. */
    approvalKeys?: Keys | undefined;
    /** Terms to remove. */
    clear?: readonly ("parent" | "period" | "perCall" | "supplier" | "approvalOver" | "approvalKeys")[] | undefined;
    /** Allows a limit below what is used. */
    force?: boolean | undefined;
}
/** One movement of money, or one change to a budget. Amounts are in minor units. */
export interface JournalEntry {
    id: string;
    at: number;
    event: string;
    delegation?: string;
    supplier?: string;
    actor?: string;
    labels: Record<string, string>;
    /** Each moves by the whole of the changes, in the period that it maps to, if it has periods. */
    budgets: Record<string, string | null>;
    currency: string;
    /** This and the next two are changes, and so may be negative. */
    held: number;
    spent: number;
    writtenOff: number;
    /** A budget's, after a change to it. */
    limit?: number;
    by?: string;
    reason?: string;
}
interface Query {
    budget?: string | undefined;
    /** As in "team=ops". */
    label?: string | undefined;
    actor?: string | undefined;
    since?: Date | number | undefined;
    until?: Date | number | undefined;
    newestFirst?: boolean | undefined;
}
export interface JournalQuery extends Query {
    /** As in "2026-12" or "2026-Q4". */
    period?: string | undefined;
    /** A delegation's id. */
    delegation?: string | undefined;
}
/** `since` and `until` are about when they opened. */
export interface DelegationQuery extends Query {
    obligations?: readonly gate.Obligation[] | undefined;
    disputed?: boolean | undefined;
    needsPerson?: boolean | undefined;
    supplier?: string | undefined;
    /** The supplier's own. */
    reference?: string | undefined;
}
export declare const ATTRIBUTION: Names<Attribution>;
/** The members of the engine's `raw` that are set, under this package's `names` for them. */
export declare function membersOf<T>(raw: Options, names: readonly (keyof T & string)[]): T;
export declare function budgetTermsOf(options: BudgetOptions): Options;
export declare const budgetOf: (raw: Options) => Budget;
export declare function entryOf(raw: Options): JournalEntry;
/** The arguments of the engine's `journal`. */
export declare function journalOf(query: JournalQuery): Options;
/** The arguments of the engine's `list`. */
export declare function listOf(delegator: string, query: DelegationQuery): Options;
export {};
