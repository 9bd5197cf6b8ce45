import { ledger } from "../core/index.js";
import type { Observer } from "../observer.js";
import type { Database, Write } from "../store/database.js";
import { Changes } from "../waiting.js";
/** Names one state. */
export type Owner = {
    delegator: string;
    id: string;
};
type Event<State> = (state: State, home: ledger.Home, now: number) => ledger.Step;
interface Saving {
    /** More for the same transaction. */
    also?: (step: ledger.Step) => Write[];
    /** A claim has moved the wake-up, so even an unchanged state must be written. */
    claimed?: boolean;
}
export declare const ownerKey: ({ delegator, id }: Owner) => string;
export declare class Journal {
    #private;
    readonly database: Database;
    readonly clock: () => number;
    private readonly observer;
    private readonly onWake;
    readonly changes: Changes;
    constructor(database: Database, clock: () => number, observer: Observer, onWake: (wakeAt: number) => void);
    home(): Promise<ledger.Home>;
    ownerOf(taskId: string): Promise<Owner | undefined>;
    isFenced(owner: Owner): Promise<boolean>;
    inspect(owner: Owner): Promise<ledger.View>;
    effect(owner: Owner, key: string): Promise<{
        value: unknown;
        result: unknown;
    }>;
    apply(owner: Owner, event: Event<string>, saving?: Saving): Promise<ledger.Step>;
    /** For the events that may be the first of their state. */
    upsert(owner: Owner, event: Event<string | undefined>, { also, claimed }?: Saving): Promise<ledger.Step>;
}
export {};
