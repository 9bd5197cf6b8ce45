import type { OwnStore } from "./store.js";
export declare function openStore(location: string): Promise<OwnStore>;
