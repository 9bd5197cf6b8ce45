import assert from "node:assert/strict";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { build } from "esbuild";
import workerd from "workerd";
import { installed, launch } from "./support/examples.js";
import { latch, startSupplier, until } from "./support/world.js";

/** Bundles the example as wrangler does, and writes workerd's own form of its wrangler.json. */
async function prepare(t, supplierUrl) {
  const directory = installed(t, "edge");
  const wrangler = JSON.parse(readFileSync(join(directory, "wrangler.json")));
  await build({
    absWorkingDir: directory,
    entryPoints: [wrangler.main],
    outfile: "out/worker.js",
    bundle: true,
    format: "esm",
    conditions: ["workerd", "worker", "browser"],
    external: ["cloudflare:workers"],
    loader: { ".wasm": "copy" },
  });
  const wasm = readdirSync(join(directory, "out")).filter((name) => name.endsWith(".wasm"));
  const [{ name, class_name }] = wrangler.durable_objects.bindings;
  mkdirSync(join(directory, "state"));
  writeFileSync(
    join(directory, "config.capnp"),
    `using Workerd = import "/workerd/workerd.capnp";
    const config :Workerd.Config = (
      sockets = [(name = "http", address = "127.0.0.1:0", http = (), service = "main")],
      services = [
        (name = "state", disk = (path = "state", writable = true)),
        (name = "internet", network = (allow = ["127.0.0.1/32"])),
        (name = "main", worker = (
          compatibilityDate = "${wrangler.compatibility_date}",
          modules = [
            (name = "worker.js", esModule = embed "out/worker.js"),
            ${wasm.map((file) => `(name = "${file}", wasm = embed "out/${file}")`).join()}],
          durableObjectNamespaces = [(className = "${class_name}", uniqueKey = "holds", enableSql = true)],
          durableObjectStorage = (localDisk = "state"),
          bindings = [
            (name = "${name}", durableObjectNamespace = "${class_name}"),
            (name = "SUPPLIER_URL", text = "${supplierUrl}"),
            (name = "SUPPLIER_TOKEN", text = "buyer.s3cret"),
            (name = "API_TOKEN", text = "4pi")]))]);`,
  );
  return directory;
}

async function serve(t, cwd) {
  const server = launch(t, workerd.default, ["serve", "config.capnp", "--control-fd=1"], { cwd });
  const [, port] = await until("workerd", () => /"port":(\d+)}/.exec(server.output));
  const call = (method, key, body, token = "4pi") =>
    fetch(`http://127.0.0.1:${port}/orders/${key}`, {
      method,
      headers: { authorization: `Bearer ${token}` },
      body: JSON.stringify(body),
    });
  return { kill: server.kill, call, json: async (...args) => (await call(...args)).json() };
}

test("workerd is killed while compensation is pending, and its alarm closes the hold", async (t) => {
  const erp = new Map();
  const allowed = latch();
  const undo = (_, { key }) => allowed.then(() => void erp.delete(key));
  const supplier = await startSupplier(t, { erp, effect: { undo } });
  const directory = await prepare(t, supplier.url);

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
