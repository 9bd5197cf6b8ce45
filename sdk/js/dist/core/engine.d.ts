import type { Config, Input, Step } from "./step.js";
export type { Config, Input, Step } from "./step.js";
/** Takes one step of a command. A refusal is the step's `error`, and is not thrown. */
export declare function run(config: Config, input: Input): Step;
