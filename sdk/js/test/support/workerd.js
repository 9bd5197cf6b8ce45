import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import workerd from "workerd";
import { launch } from "./examples.js";
import { until } from "./world.js";

/** Bundles a copy of the example as wrangler does, and writes workerd's own form of its wrangler.json. */
export async function prepare(directory, supplierUrl) {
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

export async function serve(t, cwd) {
  const server = launch(t, workerd.default, ["serve", "config.capnp", "--control-fd=1"], { cwd });
  const [, port] = await until("workerd", () => /"port":(\d+)}/.exec(server.output));
  const call = (method, key, body, token = "4pi") =>
    fetch(`http://127.0.0.1:${port}/orders/${key}`, {
      method,
      headers: { authorization: `Bearer ${token}` },
      body: JSON.stringify(body),
    });
  return { server, kill: server.kill, call, json: async (...args) => (await call(...args)).json() };
}
