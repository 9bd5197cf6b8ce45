import type { Book } from "../gate/book.js";
export interface PushOptions {
    url: string;
    /** At least 32 characters, the same in every process. Each delegation's token derives from it. */
    secret: string;
}
export declare class PushInbox {
    #private;
    constructor({ url, secret }: PushOptions, book: Book);
    /** Where the supplier of one delegation sends its notifications, and with what token. */
    address(id: string): Promise<{
        url: string;
        token: string;
    }>;
    receive(request: Request): Promise<Response>;
}
