import type { Config, Entry, Read, Writes } from "../core/step.js";
import { type KeyValueStore, type Store } from "../store/store.js";
export type AnyStore = Store | KeyValueStore;
export type Rows = Record<string, readonly object[]>;
/** Opens on first use. It closes a store that it opened, and leaves one that it was given. */
export declare class Storage {
    #private;
    readonly config: Config["store"];
    constructor(source: string | AnyStore, clock: () => number);
    read(reads: readonly Read[]): Promise<Rows>;
    /** False on a conflict. */
    commit(writes: Writes): Promise<boolean>;
    wakeBy(time: number): Promise<void>;
    remember({ key, value }: Entry): void;
    close(): Promise<void>;
}
