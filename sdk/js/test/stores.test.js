import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { promisify } from "node:util";
import {
  BudgetExceeded,
  CompensationUnconfirmedError,
  CorruptState,
  InvalidInput,
  NotAllowed,
} from "holdback";
import { evidence } from "holdback/core";
import pg from "pg";
import { openStore } from "../dist/runtime/node.js";
import { launch } from "./support/examples.js";
import {
  defer,
  freePort,
  HOLD,
  PATIENCE,
  repo,
  script,
  startGate,
  startPair,
  SUPPLIER,
  tempDir,
  tempStore,
  until,
} from "./support/world.js";

let directory, server;
before(() => {
  directory = mkdtempSync(join(tmpdir(), "holdback-pg-"));
  server = script("postgres", "start", directory);
});
after(() => {
  script("postgres", "stop", directory);
  rmSync(directory, { recursive: true });
});

/** A schema of its own is much quicker to make than a database. */
async function postgresStore() {
  const name = `test_${crypto.randomUUID().replaceAll("-", "")}`;
  const client = new pg.Client(server);
  await client.connect();
  await client.query(`CREATE SCHEMA ${name}`);
  await client.end();
  return `${server}?options=${encodeURIComponent(`-c search_path=${name}`)}`;
}

async function sql(location, text) {
  const store = await openStore(location);
  return store.read({ sql: text, parameters: [] }).finally(() => store.close());
}

async function alter(location, text) {
  const store = await openStore(location);
  await store.write([{ sql: text, parameters: [], guard: true }]).finally(() => store.close());
}

for (const [name, fresh, damage] of [
  ["SQLite", tempStore, "CAST(x'61ff62' AS TEXT)"],
  ["PostgreSQL", postgresStore, "'x'"],
]) {
  const pair = async (t, options) =>
    startPair(t, { store: await fresh(t) }, { store: await fresh(t), ...options });

  describe(name, () => {
    test("cancels that race their orders leave no order, no hold and whole trails", async (t) => {
      const { acme, gate, erp, supplier } = await pair(t);
      const second = startGate(t, { store: gate.store, credentials: () => "buyer.s3cret" });
      await gate.setBudget("q4", "50000.00 USD");
      const race = async () => {
        const order = await acme.delegate("chairs", { ...HOLD, budget: "q4" });
        await Promise.all([order.revoke(), (await second.get(order.id)).revoke()]);
        assert.equal((await order.settled(PATIENCE)).released, 125000);
        return order;
      };
      const orders = await Promise.all(Array.from({ length: 12 }, race));
      assert.deepEqual([erp.size, (await gate.budget("q4")).available], [0, 5000000]);
      assert.deepEqual([...gate.errors, ...second.errors, ...supplier.errors], []);
      await Promise.all([gate.close(), second.close()]);
      const reader = startGate(t, { store: gate.store, worker: false });
      for (const { id } of orders) {
        const [{ state }] = await sql(
          gate.store,
          `SELECT state FROM holdback_delegations WHERE id = '${id}'`,
        );
        const records = await (await reader.get(id)).records();
        assert.equal(
          evidence.verifyTrail(
            state,
            records.map(({ line }) => line),
          ),
          records.length,
        );
      }
    });

    test("processes that race never take a budget past its limit", async (t) => {
      const { gate, supplier } = await pair(t, { worker: false });
      const spend = () =>
        promisify(execFile)(process.execPath, [
          repo("sdk/js/test/support/spender.js"),
          gate.store,
          supplier.url,
        ]);
      const counts = (await Promise.all([spend(), spend(), spend()])).map(({ stdout }) =>
        Number(stdout),
      );
      assert.equal(counts[0] + counts[1] + counts[2], 10);
      assert.equal((await gate.budget("q4")).held, 10000);
      assert.equal(supplier.runs, 10);
    });

    test("a budget's refusals name their cause, and leave nothing behind", async (t) => {
      const { acme, gate } = await pair(t);
      await gate.setBudget("q4", "2000.00 USD");
      await acme.delegate("chairs", { ...HOLD, budget: "q4" });
      const desks = (options) =>
        acme.delegate("desks", { ...HOLD, budget: "q4", key: "req-2", ...options });
      await assert.rejects(desks(), { name: BudgetExceeded.name, message: /750.00 USD left/ });
      await assert.rejects(desks({ budget: "q5" }), /no budget "q5"/);
      await assert.rejects(desks({ hold: "1 EUR" }), /is in USD/);
      await assert.rejects(gate.setBudget("q4", "1.00 USD"), /already uses 1250.00 USD/);
      assert.equal(await gate.find("req-2"), undefined);
    });

    test("a business key names one delegation until it is superseded", async (t) => {
      const { acme, gate, supplier } = await pair(t);
      const order = (text, options) => acme.delegate(text, { ...HOLD, key: "req-1", ...options });
      const [first, ...repeats] = await Promise.all([
        order("chairs"),
        order("chairs"),
        order("chairs"),
      ]);
      assert.deepEqual([repeats.map(({ id }) => id), supplier.runs], [[first.id, first.id], 1]);
      await assert.rejects(order("desks"), InvalidInput);
      await assert.rejects(order("desks", { supersedes: first.id }), CompensationUnconfirmedError);
      await first.revoke();
      await first.settled(PATIENCE);
      const successor = await order("desks", { supersedes: first.id });
      assert.equal((await gate.find("req-1")).id, successor.id);
    });

    test("revoking an identity escalates its delegations, and refuses new ones", async (t) => {
      const { acme, gate } = await pair(t);
      const order = await acme.delegate("chairs", HOLD);
      assert.deepEqual(await gate.revokeIdentity(SUPPLIER, "its key leaked"), [order.id]);
      assert.equal((await order.refresh()).obligation, "escalated");
      await assert.rejects(acme.delegate("desks", HOLD), NotAllowed);
    });

    test("a damaged blob is reported, and stops no other", async (t) => {
      const { acme, gate } = await pair(t, { worker: false });
      const [damaged, sound] = [await acme.delegate("a", HOLD), await acme.delegate("b", HOLD)];
      // A gate that is not connected leaves the cancels for the worker.
      const clerk = startGate(t, { store: gate.store, worker: false });
      for (const { id } of [damaged, sound]) await (await clerk.get(id)).revoke();
      await alter(
        gate.store,
        `UPDATE holdback_delegations SET state = ${damage}, version = version + 1 WHERE id = '${damaged.id}'`,
      );
      await until(
        "the other to close",
        async () => (await gate.runDue(), (await sound.refresh()).reason),
      );
      assert.equal(gate.errors[0].code, "corrupt_state");
      assert.match(gate.errors[0].message, new RegExp(damaged.id));
      const open = await acme.delegate("c", HOLD);
      assert.deepEqual(
        (await gate.holds()).map(({ id }) => id),
        [open.id],
      );
      assert.deepEqual(await gate.holds({ supplier: "https://other.example" }), []);
    });

    test("a damaged ledger is reported, and stops no other", async (t) => {
      const { acme, supplier, erp } = await pair(t);
      const [damaged, sound] = [await acme.delegate("a", HOLD), await acme.delegate("b", HOLD)];
      await until("both orders", () => erp.size === 2);
      await alter(
        supplier.store,
        `UPDATE holdback_ledgers SET state = ${damage}, due_at = 1, version = version + 1 WHERE id = '${damaged.id}'`,
      );
      const report = await until("the report", () =>
        supplier.errors.find(({ message }) => message.includes(damaged.id)),
      );
      assert.equal(report.code, "corrupt_state");
      await sound.revoke();
      assert.deepEqual([(await sound.settled(PATIENCE)).reason, erp.size], ["compensated", 1]);
    });

    test("a row that holds another's state is refused", async (t) => {
      const { acme, gate } = await pair(t, { worker: false, connect: { updates: "poll" } });
      const [first, second] = [await acme.delegate("a", HOLD), await acme.delegate("b", HOLD)];
      const copy = `(SELECT state FROM holdback_delegations WHERE id = '${second.id}')`;
      await alter(
        gate.store,
        `UPDATE holdback_delegations SET state = ${copy}, version = version + 1 WHERE id = '${first.id}'`,
      );
      await assert.rejects(first.revoke(), CorruptState);
      assert.equal((await second.refresh()).obligation, "open");
    });

    test("a newer schema is refused", async (t) => {
      const store = await fresh(t);
      await startGate(t, { store, worker: false }).budget("q4");
      await alter(store, "UPDATE holdback_meta SET value = '99' WHERE name = 'schema_version'");
      await assert.rejects(startGate(t, { store, worker: false }).budget("q4"), {
        name: CorruptState.name,
        message: /version 99/,
      });
    });
  });
}

test("both workers survive a crash of PostgreSQL", async (t) => {
  const { acme, erp } = await startPair(
    t,
    { store: await postgresStore() },
    { store: await postgresStore() },
  );
  const order = await acme.delegate("chairs", HOLD);
  await until("the order", () => erp.size);
  await promisify(execFile)(repo("scripts/postgres"), ["restart", directory]);
  await until("the revocation", () => order.revoke().catch(() => false));
  assert.deepEqual([(await order.settled(PATIENCE)).reason, erp.size], ["compensated", 0]);
});

/** The same store, reached at another port. */
const atPort = (store, port) => Object.assign(new URL(store), { port }).href;

test("connections that go silent are given up, and the work goes on over new ones", async (t) => {
  const links = [];
  const proxy = createServer((client) => {
    const upstream = connect(new URL(server).port, "127.0.0.1");
    for (const socket of [client, upstream]) socket.on("error", () => undefined);
    client.pipe(upstream).pipe(client);
    links.push(client, upstream);
  }).listen(0, "127.0.0.1");
  await once(proxy, "listening");
  defer(t, () => (proxy.close(), links.forEach((socket) => socket.destroy())));
  const store = await postgresStore();
  const { acme, erp } = await startPair(t, {}, { store: atPort(store, proxy.address().port) });
  const { id } = await acme.delegate("chairs", HOLD);
  await until("the order", () => erp.size);

  for (const socket of links) socket.unpipe();
  // This gate has no credentials, so only the other's worker can do what is now due.
  const order = await startGate(t, { store, worker: false }).get(id);
  await order.revoke();
  assert.deepEqual([(await order.settled(PATIENCE)).reason, erp.size], ["compensated", 0]);
});

test("PgBouncer in transaction mode is a store, with libpq's parameters in its URL", async (t) => {
  const admin = new pg.Client(server);
  await admin.connect();
  await admin.query("CREATE DATABASE pooled");
  await admin.end();
  const [home, port] = [tempDir(t), await freePort()];
  chmodSync(home, 0o755);
  const settings = [
    "[databases]",
    `pooled = host=127.0.0.1 port=${new URL(server).port} user=holdback`,
    "[pgbouncer]",
    `listen_addr = 127.0.0.1\nlisten_port = ${port}\nunix_socket_dir =`,
    "auth_type = any\npool_mode = transaction\ndefault_pool_size = 2",
  ];
  writeFileSync(join(home, "pgbouncer.ini"), settings.join("\n"));
  const asUser = process.getuid() === 0 ? ["--user", "nobody"] : [];
  const env = { PATH: `${process.env.PATH}:/usr/sbin` };
  launch(t, "pgbouncer", [...asUser, "--quiet", join(home, "pgbouncer.ini")], { env });

  const parameters =
    "connect_timeout=10&channel_binding=prefer&application_name=buyer&sslmode=disable";
  const store = `postgresql://holdback@127.0.0.1:${port}/pooled?${parameters}`;
  await until("PgBouncer", () => sql(store, "SELECT 1").catch(() => false));
  const { acme, gate, erp, supplier } = await startPair(t, { store }, { store });
  await gate.setBudget("q4", "50000.00 USD");
  const cycle = async () => {
    const order = await acme.delegate("chairs", { ...HOLD, budget: "q4" });
    await order.revoke();
    await order.settled(PATIENCE);
  };
  await Promise.all(Array.from({ length: 8 }, cycle));
  assert.deepEqual([erp.size, (await gate.budget("q4")).available], [0, 5000000]);
  assert.deepEqual([...gate.errors, ...supplier.errors], []);
});

test("a new SQLite store is for its owner alone, and an existing one keeps its mode", async (t) => {
  const gate = startGate(t, { worker: false });
  await gate.setBudget("q4", "5 USD");
  const mode = (file) => statSync(file).mode & 0o777;
  const files = ["", "-wal", "-shm"].map((suffix) => gate.store + suffix);
  assert.deepEqual(files.map(mode), [0o600, 0o600, 0o600]);
  chmodSync(gate.store, 0o660);
  await startGate(t, { store: gate.store, worker: false }).budget("q4");
  assert.equal(mode(gate.store), 0o660);
});

test("a store object is used as it is, and left open", async (t) => {
  const store = await openStore(tempStore(t));
  defer(t, () => store.close());
  const gate = startGate(t, { store });
  await gate.setBudget("q4", "5 USD");
  await gate.close();
  assert.deepEqual(
    await store.read({ sql: "SELECT limit_amount FROM holdback_budgets", parameters: [] }),
    [{ limit_amount: 500 }],
  );
});

test("what is no store is refused with the cause", async (t) => {
  const notes = tempStore(t);
  writeFileSync(notes, "These are notes, and are long enough to be taken for a header.");
  const causes = [
    ["", /path of a SQLite file/],
    ["mysql://user:s3cret@db/holds", /postgresql:\/\//],
    [":memory:", /would lose every hold/],
    ["file:holds?mode=memory&cache=shared", /would lose every hold/],
    [notes, /not a database/],
    [join(notes, "holds.db"), /cannot open/],
  ];
  for (const [store, cause] of causes) {
    await assert.rejects(startGate(t, { store, worker: false }).budget("q4"), cause);
  }
});
