import type { Detail, View } from "./gate.js";

export type Lifted = "basis" | "total" | "approval" | "needs" | "actor" | "labels" | "references";

/** The members of a view that come from its `detail`, which leaves out whatever is empty. */
export function detailed(text: string, costAtClose: number): Pick<View, Lifted | "detail"> {
  const detail = JSON.parse(text) as Detail;
  const { basis, approval } = detail;
  const same = detail as Partial<Pick<View, Exclude<Lifted, "approval">>>;
  const { total = costAtClose, needs = [], actor, labels = {}, references = [] } = same;
  return {
    ...(basis && { basis }),
    ...(approval && { approval: approval.state }),
    ...(actor && { actor }),
    total,
    needs,
    labels,
    references,
    detail,
  };
}
