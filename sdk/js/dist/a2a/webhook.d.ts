import type { Book } from "../gate/book.js";
export interface Webhook {
    url: string;
    /** Random, and the same in every process. Each delegation's token derives from it. */
    secret: string;
}
export declare class Inbox {
    #private;
    constructor({ url, secret }: Webhook, book: Book);
    /** Where one delegation's notifications go, and their token, which every SDK derives alike. */
    address(id: string): Promise<{
        url: string;
        token: string;
    }>;
    receive(request: Request): Promise<Response>;
}
