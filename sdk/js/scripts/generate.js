// Rewrites generated/ from the built component.

import assert from "node:assert/strict";
import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { transpile } from "@bytecodealliance/jco";
import { transform } from "esbuild";

const root = new URL("../../../", import.meta.url);
const out = new URL("../generated/", import.meta.url);

// jco stays at 1.10: later glue is eight times the size, and five times slower on each call.
const { files } = await transpile(await readFile(new URL("out/holdback.wasm", root)), {
  name: "holdback",
  instantiation: "sync",
  wasiShim: false,
  nodejsCompat: false,
  namespacedExports: false,
  validLiftingOptimization: true,
  base64Cutoff: 0,
});

// `encode` allocates a buffer for each string, which in Node is a quarter of a decision's time. The
// glue copies the bytes into the component at once, so one buffer serves every short string.
const ENCODER = "const utf8Encoder = new TextEncoder();";
const REUSING_ENCODER = `
  const encoder = new TextEncoder(), scratch = new Uint8Array(3 * 4096);
  const utf8Encoder = {
    encode: (text) => text.length > 4096
      ? encoder.encode(text)
      : scratch.subarray(0, encoder.encodeInto(text, scratch).written),
  };`;
const original = new TextDecoder().decode(files["holdback.js"]);
assert(original.includes(ENCODER), "jco's glue has changed");
const glue = original.replace(ENCODER, REUSING_ENCODER);
files["holdback.js"] = (await transform(glue, { minify: true, format: "esm" })).code;

const modules = Object.keys(files).filter((name) => name.endsWith(".wasm"));
const lines = (line) => modules.map(line).join("\n");

// Bytes inside a script load in any runtime and survive any bundler, with no file access.
files["modules.js"] = `export default {
${lines((name) => `  "${name}": "${Buffer.from(files[name]).toString("base64")}",`)}
};
`;
// Node reads the file several times faster than it parses that script. Most bundlers take the script
// by the "module" condition. One that does not leaves the file behind, and follows the `require`.
files["modules.node.js"] = `import { readFileSync } from "node:fs";
let modules;
try {
  modules = {
${lines((name) => `    "${name}": readFileSync(new URL("./${name}", import.meta.url)),`)}
  };
} catch (error) {
  if (typeof require !== "function") throw error;
  modules = require("./modules.js").default;
}
export default modules;
`;
// workerd compiles nothing at run time.
files["modules.workerd.js"] = `${lines((name, i) => `import module${i} from "./${name}";`)}
export default {
${lines((name, i) => `  "${name}": module${i},`)}
};
`;
files["modules.d.ts"] =
  `declare const modules: Record<string, string | Uint8Array | WebAssembly.Module>;
export default modules;
`;

await rm(out, { recursive: true, force: true });
await mkdir(new URL("interfaces", out), { recursive: true });
for (const [name, content] of Object.entries(files)) await writeFile(new URL(name, out), content);
