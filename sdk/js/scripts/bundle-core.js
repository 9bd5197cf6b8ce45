// Joins dist/core into one file: in Node, each further module adds a millisecond to the cold start.

import { readdir, rm } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const core = new URL("../dist/core/", import.meta.url);

await build({
  absWorkingDir: fileURLToPath(core),
  entryPoints: ["index.js"],
  outfile: "index.js",
  allowOverwrite: true,
  bundle: true,
  format: "esm",
  external: ["#modules"],
  minifyWhitespace: true,
});
for (const name of await readdir(core)) {
  if (name.endsWith(".js") && name !== "index.js") await rm(new URL(name, core));
}
