import { type OwnStore } from "../store/store.js";
export declare function openStore(location: string): Promise<OwnStore>;
/**
 * Gives a function that fixes the HTTP status of the response to the request with these headers.
 * The A2A SDK answers every JSON-RPC error with 200, and shows a handler only the headers.
 */
export declare function statusSetter(): (headers: object, status: number) => void;
