import type { View } from "./gate.js";
export type Lifted = "basis" | "total" | "approval" | "needs" | "actor" | "labels" | "references";
/** The members of a view that come from its `detail`, which leaves out whatever is empty. */
export declare function detailed(text: string, costAtClose: number): Pick<View, Lifted | "detail">;
