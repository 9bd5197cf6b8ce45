import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import Database from "libsql";
import { installed } from "./support/examples.js";
import { prepare, serve } from "./support/workerd.js";
import { latch, repo, startSupplier, tempStore, until } from "./support/world.js";

test("workerd is killed while compensation is pending, and its alarm closes the hold", async (t) => {
  const erp = new Map();
  const allowed = latch();
  const undo = (_, { key }) => allowed.then(() => void erp.delete(key));
  const supplier = await startSupplier(t, { erp, effect: { undo } });
  const directory = await prepare(installed(t, "edge"), supplier.url);

  const first = await serve(t, directory);
  assert.equal((await first.call("GET", "req-1", undefined, "guess")).status, 401);
  assert.equal(
    (await first.json("PUT", "req-1", { text: "chairs", hold: "1250.00 USD" })).task,
    "working",
  );
  assert.equal(
    (await first.json("PUT", "req-2", { text: "a yacht", hold: "49000.00 USD" })).code,
    "budget_exceeded",
  );
  assert.equal((await first.call("GET", "req-2")).status, 404);
  await until("the order", () => erp.size);
  await first.json("DELETE", "req-1");
  const canceled = await until("the cancel", async () => {
    const view = await first.json("GET", "req-1");
    return view.task === "canceled" && view;
  });
  assert.deepEqual(
    [canceled.obligation, canceled.held, erp.size],
    ["revocation_pending_compensation", 125000, 1],
  );
  await first.kill();

  allowed.open();
  await until(
    "the undo",
    () => erp.size === 0 && supplier.requests.every(({ response }) => response.closed),
  );
  const asked = supplier.requests.length;
  const second = await serve(t, directory);
  // No request wakes the object: only the alarm that it stored can.
  await until("the alarm", () => supplier.requests.length > asked);
  const closed = await until("the hold to close", async () => {
    const view = await second.json("GET", "req-1");
    return view.obligation === "closed" && view;
  });
  assert.deepEqual([closed.reason, closed.released], ["compensated", 125000]);
});

test("in a Durable Object, a large result is paid for, and a large request is refused", async (t) => {
  const execute = async ({ artifact, status }) => (artifact("x".repeat(9e6)), status("COMPLETED"));
  const supplier = await startSupplier(t, { execute });
  const { json } = await serve(t, await prepare(installed(t, "edge"), supplier.url));
  await json("PUT", "req-1", { text: "chairs", hold: "1250.00 USD" });
  await until("the payment", async () => (await json("GET", "req-1")).spent === 125000);
  const refusal = await json("PUT", "req-2", { text: "x".repeat(9e6), hold: "1.00 USD" });
  assert.deepEqual([refusal.code, supplier.runs], ["too_large", 1]);
});

/** The last commit of the release that wrote format 1. */
const RELEASE = "e2a546c";

/** The statements that make the store which that release left. */
function releasedStore(t) {
  const copy = tempStore(t);
  copyFileSync(repo("tests/releases/format-1/store.db"), copy);
  const db = new Database(copy);
  const parts = db.prepare("SELECT type, name, sql FROM sqlite_master WHERE sql NOT NULL").all();
  const rowsOf = (table) => db.prepare(`SELECT * FROM ${table}`).all().map(Object.values);
  const statements = parts.flatMap(({ type, name, sql }) => [
    [sql],
    ...(type === "table" ? rowsOf(name) : []).map((row) => [
      `INSERT INTO ${name} VALUES (${row.map(() => "?")})`,
      ...row,
    ]),
  ]);
  db.close();
  return statements;
}

/** A worker that has both releases, on an object that holds that store. */
async function startBothReleases(t) {
  const directory = installed(t, "edge");
  const released = join(directory, "node_modules/holdback-released");
  mkdirSync(released);
  const archive = ["archive", `${RELEASE}:sdk/js`, "dist", "generated", "package.json"];
  const input = execFileSync("git", ["-C", repo(""), ...archive], { maxBuffer: 2 ** 26 });
  execFileSync("tar", ["-x", "-C", released], { input });
  copyFileSync(repo("sdk/js/test/support/both-releases.js"), join(directory, "worker.js"));
  await prepare(directory, "");
  const start = async () => {
    const worker = await serve(t, directory);
    return { ...worker, ask: (method, ...args) => worker.json("POST", method, args) };
  };
  const worker = await start();
  await worker.ask("load", releasedStore(t));
  return { ...worker, start };
}

const KEYS = ["paid", "again", "written-off", "waiting"];

test("a Durable Object is migrated whole, and the earlier release then writes nothing", async (t) => {
  const { ask } = await startBothReleases(t);
  const before = await ask("read", "released", KEYS);
  assert.deepEqual([before.budget.held, before.holds.length], [250000, 2]);
  assert.deepEqual(await ask("read", "current", KEYS), before);

  const migrated = await ask("dump");
  assert.deepEqual(await ask("write", "released"), ["refused", "refused", "refused", "refused"]);
  assert.deepEqual(await ask("dump"), migrated);
  assert.deepEqual(await ask("write", "current"), ["done", "done", "done", "done"]);
});

test("a migration that fails, or is killed, leaves the Durable Object as it was", async (t) => {
  const first = await startBothReleases(t);
  const [before, stored] = [await first.ask("read", "released", KEYS), await first.ask("dump")];
  for (const statement of ["RENAME COLUMN", "DROP TABLE", "INTO holdback_journal"]) {
    assert.equal(await first.ask("failAfter", statement), "the disk is full");
    assert.deepEqual(await first.ask("dump"), stored);
  }

  const hanging = assert.rejects(first.ask("hangAfter", "DROP TABLE holdback_payloads"));
  await until("the migration to be half-way", () => first.server.output.includes("hanging"));
  await Promise.all([first.kill(), hanging]);
  const second = await first.start();
  assert.deepEqual(await second.ask("dump"), stored);
  assert.deepEqual(await second.ask("read", "current", KEYS), before);
});
