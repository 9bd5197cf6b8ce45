import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";

const OURS = fileURLToPath(new URL("../../../../host-test/scenarios", import.meta.url));

/** `[name, scenario]`, sorted by file name. */
export const scenarios = (directory = OURS) =>
  readdirSync(directory)
    .filter((file) => file.endsWith(".json"))
    .sort()
    .map((file) => [
      basename(file, ".json"),
      JSON.parse(readFileSync(join(directory, file), "utf8")),
    ]);
