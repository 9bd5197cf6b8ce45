import module0 from "./holdback.core.wasm";
export default {
  "holdback.core.wasm": module0,
};
