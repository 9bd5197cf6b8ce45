import type { KeyValueStore } from "./store/store.js";
/**
 * Rejects with the first rule that the store breaks. It writes only under a fresh prefix, and deletes
 * what it wrote. It cannot show that a commit survives a crash: see to that in the store's settings.
 */
export declare function checkStore(store: KeyValueStore): Promise<void>;
