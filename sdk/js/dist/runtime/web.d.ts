import type * as node from "./node.js";
export declare const openStore: typeof node.openStore;
export declare const statusSetter: typeof node.statusSetter;
