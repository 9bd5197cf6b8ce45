// A Durable Object with two gates on its storage: this package's, and the earlier release's.

import { DurableObject } from "cloudflare:workers";
import * as current from "holdback";
import * as released from "holdback-released";
import { DurableObjectStore as ReleasedStore } from "holdback-released/durable-object";
import { DurableObjectStore } from "holdback/durable-object";

/** A little after the store was written. */
const clock = () => 1_798_207_110_000;
const fetch = async () => new Response(null, { status: 503 });
const options = { delegator: "https://buyer.example", clock, fetch };
const noAlarm = { wakeBy: undefined };
/** Members of a view that the earlier release does not have. */
const GAINED = ["basis", "labels", "needs", "references", "total"];

export class Holds extends DurableObject {
  #gates = {
    released: new released.Gate(
      Object.assign(new ReleasedStore(this.ctx.storage), noAlarm),
      options,
    ),
    current: this.#gateOn(this.ctx.storage),
  };

  load(statements) {
    for (const statement of statements) this.ctx.storage.sql.exec(...statement);
  }

  dump() {
    const all = (query) => this.ctx.storage.sql.exec(query).toArray();
    const parts = all("SELECT type, name, sql FROM sqlite_master WHERE name LIKE 'holdback%'");
    return parts.map(({ type, name, sql }) => [
      sql,
      type === "table" && all(`SELECT * FROM ${name}`),
    ]);
  }

  async read(release, keys) {
    const gate = this.#gates[release];
    const describe = async (key) => {
      const order = await gate.find(key);
      const { detail, ...view } = order.view;
      for (const name of GAINED) delete view[name];
      return { view, endpoint: detail.endpoint, records: await order.records() };
    };
    return {
      budget: await gate.budget("q4"),
      holds: (await gate.holds()).map(({ id }) => id),
      orders: await Promise.all(keys.map(describe)),
      result: await (await gate.find("paid")).result(),
    };
  }

  async write(release) {
    const gate = this.#gates[release];
    const card = JSON.stringify({ name: "Acme", url: "https://supplier.example" });
    const terms = { hold: "1.00 USD", budget: "q4", class: "lookup", exemption: "read_only" };
    const offline = { card, token: "t0ken" };
    const writes = [
      () => gate.setBudget("q4", "60000.00 USD"),
      async () => (await gate.find("again")).revoke(),
      async () =>
        (await gate.connect("https://supplier.example", offline)).delegate("chairs", terms),
      () => gate.revokeIdentity("https://rival.example"),
    ];
    const outcomes = [];
    for (const write of writes) outcomes.push(await write().then(() => "done", refusal));
    return outcomes;
  }

  failAfter(text) {
    return this.#migrateUntil(text, () => {
      throw new Error("the disk is full");
    }).catch((error) => error.message);
  }

  hangAfter(text) {
    return this.#migrateUntil(text, () => {
      console.log("hanging");
      for (;;);
    });
  }

  /** Opens the store, and calls `interrupt` just after a statement that has `text` in it. */
  #migrateUntil(text, interrupt) {
    const { storage } = this.ctx;
    const exec = (sql, ...parameters) => {
      const cursor = storage.sql.exec(sql, ...parameters);
      if (sql.includes(text)) interrupt();
      return cursor;
    };
    const transactionSync = (body) => storage.transactionSync(body);
    return this.#gateOn({ sql: { exec }, transactionSync }).budget("q4");
  }

  #gateOn(storage) {
    return new current.Gate(Object.assign(new DurableObjectStore(storage), noAlarm), options);
  }

  async fetch(request) {
    const method = new URL(request.url).pathname.split("/").at(-1);
    return Response.json((await this[method](...(await request.json()))) ?? null);
  }
}

/** Only the database's own refusal counts. */
const refusal = ({ message }) => (/no such|no column/.test(message) ? "refused" : message);

export default { fetch: (request, env) => env.HOLDS.getByName("buyer").fetch(request) };
