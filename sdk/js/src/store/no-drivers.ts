import { InvalidInput } from "../core/index.js";
import type { OwnStore } from "./store.js";

/** Takes the place of drivers.ts in browsers and on the edge, so that no bundle holds a driver. */
export const openStore: (location: string) => Promise<OwnStore> = () =>
  Promise.reject(new InvalidInput("this runtime cannot open a path or a URL: pass a Store object"));
