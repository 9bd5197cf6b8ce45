// Everything between delegations, one step at a time. `Gate` and `Ledger` are hosts of it.

import { call } from "./component.js";
import type { Config, Input, Step } from "./step.js";

export type { Config, Input, Step } from "./step.js";

/** Takes one step of a command. A refusal is the step's `error`, and is not thrown. */
export function run(config: Config, input: Input): Step {
  return JSON.parse(call((c) => c.engine.run, JSON.stringify({ config, input }))) as Step;
}
