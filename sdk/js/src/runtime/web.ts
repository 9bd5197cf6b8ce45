// Takes the place of node.ts in browsers and on the edge, so that no bundle holds a driver.

import { InvalidInput } from "../core/index.js";
import type * as node from "./node.js";

export const openStore: typeof node.openStore = () =>
  Promise.reject(new InvalidInput("this runtime cannot open a path or a URL: pass a store object"));

export const statusSetter: typeof node.statusSetter = () => () => undefined;
