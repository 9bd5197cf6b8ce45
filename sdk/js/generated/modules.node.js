import { readFileSync } from "node:fs";
let modules;
try {
  modules = {
    "holdback.core.wasm": readFileSync(new URL("./holdback.core.wasm", import.meta.url)),
  };
} catch (error) {
  if (typeof require !== "function") throw error;
  modules = require("./modules.js").default;
}
export default modules;
