// Budgets, the journal and lists of delegations: as users write and read them, and as the engine does.

import type { gate, Keys, Options } from "../core/index.js";
import { millis, moneyText } from "../json.js";
import { publicKeys } from "../keys.js";
import { checkNames, type Names } from "../names.js";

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
  clear?:
    | readonly ("parent" | "period" | "perCall" | "supplier" | "approvalOver" | "approvalKeys")[]
    | undefined;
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

export const ATTRIBUTION: Names<Attribution> = { by: true, reason: true };

const BUDGET_OPTIONS: Names<BudgetOptions> = {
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

const QUERY: Names<Query> = {
  budget: true,
  label: true,
  actor: true,
  since: true,
  until: true,
  newestFirst: true,
};

const JOURNAL_QUERY: Names<JournalQuery> = { ...QUERY, period: true, delegation: true };

const DELEGATION_QUERY: Names<DelegationQuery> = {
  ...QUERY,
  obligations: true,
  disputed: true,
  needsPerson: true,
  supplier: true,
  reference: true,
};

const snakeCase = (name: string): string => name.replace(/[A-Z]/g, (it) => `_${it.toLowerCase()}`);

/** The members of the engine's `raw` that are set, under this package's `names` for them. */
export function membersOf<T>(raw: Options, names: readonly (keyof T & string)[]): T {
  const members = names.map((name) => [name, raw[snakeCase(name)]] as const);
  return Object.fromEntries(members.filter(([, it]) => it !== null && it !== undefined)) as T;
}

export function budgetTermsOf(options: BudgetOptions): Options {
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

export const budgetOf = (raw: Options): Budget =>
  membersOf<Budget>(raw, [
    ...(["name", "currency", "limit", "held", "spent", "writtenOff", "available"] as const),
    ...(["parent", "period", "perCall", "supplier", "approvalOver", "frozen"] as const),
    ...(["currentPeriod", "resetsAt"] as const),
  ]);

export function entryOf(raw: Options): JournalEntry {
  const budgets = raw.budgets as { name: string; period: string | null }[];
  const same = membersOf<JournalEntry>(raw, [
    ...(["id", "at", "event", "delegation", "supplier", "actor", "labels", "currency"] as const),
    ...(["held", "spent", "writtenOff", "limit", "by", "reason"] as const),
  ]);
  return { ...same, budgets: Object.fromEntries(budgets.map((it) => [it.name, it.period])) };
}

function paged({ since, until, newestFirst, ...same }: Query, more: Options = {}): Options {
  const between = { since: millis("since", since), until: millis("until", until) };
  return { query: { ...same, ...between, ...more }, newest_first: newestFirst };
}

/** The arguments of the engine's `journal`. */
export function journalOf(query: JournalQuery): Options {
  checkNames("the filters", query, JOURNAL_QUERY);
  return paged(query);
}

/** The arguments of the engine's `list`. */
export function listOf(delegator: string, query: DelegationQuery): Options {
  checkNames("the filters", query, DELEGATION_QUERY);
  const { needsPerson, ...rest } = query;
  return paged(rest, { all: true, delegator, needs_person: needsPerson });
}
