// Prints `NAME INDEX BLOB` for each step of each scenario, for comparing hosts.
//
//   node scripts/blobs.js [DIRECTORY]

import { replay } from "../test/support/replay.js";
import { scenarios } from "../test/support/scenarios.js";

for (const [name, scenario] of scenarios(process.argv[2])) {
  replay(scenario).blobs.forEach((blob, index) => console.log(name, index, blob));
}
