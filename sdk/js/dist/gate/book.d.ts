import { gate, type AuditRecord } from "../core/index.js";
import type { Exposure, Observer } from "../observer.js";
import type { Database } from "../store/database.js";
import { Changes } from "../waiting.js";
export interface Stored {
    id: string;
    revision: number;
    state: string;
    budget: string | null;
}
export type Event = (state: string, now: number) => gate.Step;
export declare class Book {
    #private;
    readonly database: Database;
    readonly clock: () => number;
    private readonly observer;
    private readonly onSaved;
    readonly changes: Changes;
    constructor(database: Database, clock: () => number, observer: Observer, onSaved: (step: gate.Step) => void);
    load(id: string): Promise<Stored | undefined>;
    loadByKey(delegator: string, key: string): Promise<Stored | undefined>;
    require(id: string): Promise<Stored>;
    payload(id: string): Promise<{
        request: string;
        result: string | null;
    }>;
    records(id: string): Promise<AuditRecord[]>;
    /** Opens and submits in one transaction. If the key names this same call, gives its view alone. */
    open(terms: gate.Terms, request: string): Promise<Pick<gate.Step, "view" | "actions">>;
    apply(id: string, event: Event, loaded?: Stored): Promise<gate.Step>;
    revokeIdentity(supplier: string, reason: string | undefined): Promise<string[]>;
    exposure(delegator: string): Promise<Exposure>;
}
