import { money, type HoldbackError } from "../core/index.js";
import type { Database } from "../store/database.js";
/** Amounts are in minor units. */
export interface Budget {
    name: string;
    currency: string;
    limit: number;
    held: number;
    spent: number;
    writtenOff: number;
    available: number;
}
export declare function readBudget(database: Database, name: string): Promise<Budget | undefined>;
export declare function setBudget(database: Database, name: string, limit: money.Amount): Promise<void>;
/** Why the store refused to count a hold against the budget. */
export declare function whyNoRoom(database: Database, name: string, hold: money.Amount): Promise<HoldbackError>;
