// The other end of `Remote` in measure.py.

import assert from "node:assert/strict";
import { createInterface } from "node:readline";

/** @param {(job: any) => Record<string, () => boolean>} contendersFor */
export async function serve(contendersFor) {
  let contenders;
  for await (const line of createInterface({ input: process.stdin })) {
    if (!contenders) {
      contenders = contendersFor(JSON.parse(line));
      console.log("ready");
      continue;
    }
    const [name, count] = line.split(" ");
    const isRight = contenders[name];
    const start = performance.now();
    for (let left = Number(count); left > 0; left--) assert(isRight(), name);
    console.log((performance.now() - start) / 1000);
  }
}
