import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { defer, repo, tempDir } from "./world.js";

/** A copy of an example, with its dependencies linked in as if they had been installed. */
export function installed(t, example) {
  const directory = tempDir(t);
  const isSource = (path) => !/node_modules|\.db|\.jwk/.test(path);
  cpSync(repo(`examples/${example}`), directory, { recursive: true, filter: isSource });
  mkdirSync(join(directory, "node_modules"));
  symlinkSync(repo("sdk/js"), join(directory, "node_modules/holdback"));
  for (const name of ["@a2a-js", "@modelcontextprotocol", "ai", "express", "zod"]) {
    symlinkSync(repo(`sdk/js/node_modules/${name}`), join(directory, "node_modules", name));
  }
  return directory;
}

/** A process that is killed when the test ends, if not before. */
export function launch(t, program, args, options) {
  const child = spawn(program, args, { stdio: ["ignore", "pipe", "inherit"], ...options });
  const closed = once(child, "close");
  const launched = { child, output: "", kill: () => (child.kill("SIGKILL"), closed) };
  child.stdout.on("data", (chunk) => (launched.output += chunk));
  defer(t, launched.kill);
  return launched;
}
