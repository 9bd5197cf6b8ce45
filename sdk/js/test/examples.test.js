import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { test } from "node:test";
import { promisify } from "node:util";
import { installed, launch } from "./support/examples.js";
import { orderAndComplete, startSupplier, until } from "./support/world.js";

for (const [buyer, seller, story] of [
  [
    "buyer.js",
    "supplier.js",
    /^revocation_pending_compensation: 125000 cents held\ncompensated: 125000 cents released\n$/,
  ],
  ["host.js", "supplier.js", /^compensated: 125000 cents released\n$/],
]) {
  test(`${buyer} gets its hold back from ${seller}`, async (t) => {
    const options = { cwd: installed(t, "js"), env: { ...process.env, PORT: "0", TOKEN: "t0ken" } };
    const supplier = launch(t, process.execPath, [seller], options);
    const [url] = await until("the supplier", () => /http:\S+(?=\n)/.exec(supplier.output));
    const { stdout, stderr } = await promisify(execFile)(process.execPath, [buyer, url], {
      ...options,
      timeout: 120_000,
    });
    assert.match(stdout, story);
    assert.equal(stderr, "");
    await until("the supplier's side", () =>
      /placed an order.*\nvoided the order/.test(supplier.output),
    );
  });
}

for (const [example, output] of [
  ["mcp.js", "125000 cents released, and 0 orders stand\n"],
  ["check.js", "refused [ 'read' ]\n"],
]) {
  test(`${example} runs`, async (t) => {
    const options = { cwd: installed(t, "js"), timeout: 120_000 };
    assert.deepEqual(await promisify(execFile)(process.execPath, [example], options), {
      stdout: output,
      stderr: "",
    });
  });
}

test("host.js sends again when the first reply is lost, and pays for one order", async (t) => {
  const supplier = await startSupplier(t, { execute: orderAndComplete });
  supplier.intercept = (_, request) => supplier.requests.length === 1 && request.socket.destroy();
  const env = { ...process.env, TOKEN: "buyer.s3cret", KEEP: "1" };
  const options = { cwd: installed(t, "js"), env, timeout: 120_000 };
  const { stdout } = await promisify(execFile)(
    process.execPath,
    ["host.js", supplier.url],
    options,
  );
  assert.deepEqual([stdout, supplier.erp.size], ["completed: 0 cents released\n", 1]);
});
