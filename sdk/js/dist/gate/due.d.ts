import { type Job, type Source } from "../worker.js";
import type { Book } from "./book.js";
import type { Courier } from "./courier.js";
/** A delegator's due work, shared fairly among its suppliers. */
export declare class DueDelegations implements Source {
    #private;
    private readonly delegator;
    private readonly book;
    private readonly courier;
    constructor(delegator: string, book: Book, courier: Courier);
    claim(now: number, limit: number): Promise<Job[]>;
    nextWake(now: number): Promise<number | undefined>;
}
