// When each layer of stopping took effect: authority, work in flight, and reconciliation.
import { call, object } from "./component.js";
/** A gate's timeline. What was not observed is null. */
export function row(state) {
    return object(call((c) => c.timeline.row, state));
}
