import { type SqlValue, type Store } from "./store.js";
type Params = Record<string, SqlValue | boolean | undefined>;
export interface Write {
    name: string;
    params: Params;
    guard?: boolean;
}
/** Opens on first use. It closes a store that it opened, and leaves one that it was given. */
export declare class Database {
    #private;
    closed: boolean;
    constructor(source: Store | string);
    read<Shape>(name: string, params?: Params): Promise<Shape[]>;
    first<Shape>(name: string, params?: Params): Promise<Shape | undefined>;
    /** Runs one write, and gives the rows that it took. */
    claim<Shape>(name: string, params: Params): Promise<Shape[]>;
    /** Gives the name of the guard that rolled the transaction back, if one did. */
    transact(writes: readonly Write[], wakeAt?: number): Promise<string | undefined>;
    wakeBy(time: number): Promise<void>;
    close(): Promise<void>;
}
export {};
