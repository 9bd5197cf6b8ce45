import type { OwnStore } from "./store.js";
/** Takes the place of drivers.ts in browsers and on the edge, so that no bundle holds a driver. */
export declare const openStore: (location: string) => Promise<OwnStore>;
