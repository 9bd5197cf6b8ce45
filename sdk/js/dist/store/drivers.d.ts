import type { Store } from "./store.js";
export declare function openStore(location: string): Promise<Store>;
