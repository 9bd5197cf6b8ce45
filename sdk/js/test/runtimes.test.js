import assert from "node:assert/strict";
import { execFile, execSync } from "node:child_process";
import { cpSync, readFileSync, symlinkSync, unlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { build } from "esbuild";
import express from "express";
import { chromium } from "playwright-core";
import { startFaultyPeers } from "./support/faulty-peers.js";
import { replay } from "./support/replay.js";
import { scenarios } from "./support/scenarios.js";
import { defer, listen, repo, script, startSupplier, tempDir } from "./support/world.js";

const PACKAGE = repo("sdk/js");

/** The same blobs as Node's, and no failure. */
const expected = {
  replays: scenarios().map(([, scenario]) => ({ ...replay(scenario), failures: [] })),
  rulings: ["ruled_undone", "ruled_undone"],
};

const bundle = (entry, options) =>
  build({
    absWorkingDir: PACKAGE,
    entryPoints: [entry],
    bundle: true,
    format: "esm",
    write: false,
    ...options,
  });

const RUNTIMES = {
  node: () => [process.execPath],
  deno: () => [join(script("tool", "deno"), "deno"), "run", "--allow-all", "--no-lock"],
  bun: () => [join(script("tool", "bun"), "bun"), "--no-install"],
};

for (const [name, command] of Object.entries(RUNTIMES)) {
  function run(...args) {
    const [program, ...flags] = command();
    const env = { ...process.env, DENO_NO_UPDATE_CHECK: "1", DO_NOT_TRACK: "1" };
    const options = { cwd: PACKAGE, env, timeout: 120_000 };
    return promisify(execFile)(program, [...flags, ...args], options);
  }

  test(`${name} frees a hold only if no byte of its send left, and reads no bomb`, async (t) => {
    const { urls, heard } = await startFaultyPeers(t);
    const { stdout } = await run("test/support/sender.js", tempDir(t), JSON.stringify(urls));
    const { peakBytes, ...views } = JSON.parse(stdout);
    for (const peer of ["refused", "untrusted"]) assert.equal(views[peer].reason, "never_started");
    for (const peer of ["reset", "vanishing", "bomb"]) {
      assert.deepEqual([peer, views[peer].held, heard[peer]], [peer, 100, 1]);
    }
    assert.match(views.bomb.lastError, /cannot be read/);
    assert.ok(peakBytes < 2 ** 29, `${peakBytes} bytes at the peak`);
  });

  test(`${name} replays every scenario, signs, and runs a buyer`, async (t) => {
    const [directory, supplier] = [tempDir(t), await startSupplier(t)];
    await run("test/support/runtime.js", directory, supplier.url);
    assert.deepEqual(JSON.parse(readFileSync(join(directory, "report.json"))), {
      ...expected,
      released: 125000,
    });
    assert.deepEqual([supplier.runs, supplier.erp.size], [1, 0]);
  });
}

test("Chromium replays every scenario, and signs", async (t) => {
  const { outputFiles } = await bundle("test/support/portable.js", { platform: "browser" });
  const app = express()
    .get("/", (_, response) => response.send("<!doctype html><title>Holdback</title>"))
    .get("/portable.js", (_, response) => response.type("js").send(outputFiles[0].text));
  const { url } = await listen(t, app);
  const find = "command -v chromium || command -v google-chrome";
  const executablePath = process.env.CHROMIUM || execSync(find, { encoding: "utf8" }).trim();
  const browser = await chromium.launch({
    executablePath,
    args: ["--disable-gpu", "--disable-quic"],
  });
  defer(t, () => browser.close());
  const page = await browser.newPage();
  await page.goto(url);
  const run = async (json) => (await import("/portable.js")).exercise(JSON.parse(json));
  assert.deepEqual(await page.evaluate(run, JSON.stringify(scenarios())), expected);
});

test("the core entry imports nothing but its own files, even on Node", async () => {
  const { metafile } = await bundle("dist/core/index.js", { platform: "node", metafile: true });
  const imports = Object.values(metafile.inputs).flatMap((input) => input.imports);
  assert.deepEqual(
    imports.map(({ path }) => path),
    ["generated/modules.js"],
  );
});

for (const format of ["esm", "cjs"]) {
  test(`a bundle in ${format} has the component, even without the "module" condition`, async (t) => {
    const outfile = join(tempDir(t), format === "esm" ? "out.mjs" : "out.cjs");
    const contents = `import { money } from "holdback/core";
      console.log(money.format(money.parse("1.5 USD")));`;
    await build({
      stdin: { contents, resolveDir: PACKAGE },
      bundle: true,
      platform: "node",
      conditions: [],
      format,
      outfile,
      logLevel: "error",
    });
    const { stdout } = await promisify(execFile)(process.execPath, [outfile]);
    assert.equal(stdout, "1.50 USD\n");
  });

  test(`Gate bundles as ${format}, and runs, without the optional packages`, async (t) => {
    const project = tempDir(t);
    const installed = (name) => join(project, "node_modules", name);
    for (const part of ["package.json", "dist", "generated"]) {
      cpSync(join(PACKAGE, part), join(installed("holdback"), part), { recursive: true });
    }
    for (const name of ["@a2a-js", "libsql"]) {
      symlinkSync(join(PACKAGE, "node_modules", name), installed(name));
    }
    const program = `import { Gate } from "holdback";
      const budgetIn = (store) => new Gate(store, { delegator: "buyer" }).budget("q4");
      budgetIn("holds.db").then(() => budgetIn("postgresql:///holds")).catch((e) => console.log(e.message));`;
    writeFileSync(join(project, "app.js"), program);
    const outfile = join(project, format === "esm" ? "out.mjs" : "out.cjs");
    await bundle("app.js", {
      absWorkingDir: project,
      platform: "node",
      format,
      outfile,
      write: true,
    });
    const run = () => promisify(execFile)(process.execPath, [outfile], { cwd: project });
    assert.equal((await run()).stdout, "a PostgreSQL store needs the package pg: install it\n");
    unlinkSync(installed("libsql"));
    assert.match((await run()).stdout, /^a SQLite store needs the package libsql/);
  });
}
