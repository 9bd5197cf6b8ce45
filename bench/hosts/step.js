import { gate } from "holdback/core";
import { serve } from "../remote.js";

await serve(({ state, now }) => ({
  step() {
    now += 10_000;
    const taken = gate.advance(state, now);
    state = taken.state;
    return taken.actions[0].kind === "poll";
  },
}));
