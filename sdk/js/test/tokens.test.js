// Which token is revoked, and where no token may appear.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { inspect } from "node:util";
import express from "express";
import { CapabilityScopeDivergence, InvalidInput, NotAllowed } from "holdback";
import {
  HOLD,
  jwt,
  listen,
  orderAndComplete,
  PATIENCE,
  startGate,
  startPair,
  until,
} from "./support/world.js";

const client = { id: "buyer", secret: "p@ss" };
const controlToken = "buyer.c0ntrol";

/** An issuer, the terms that revoke at it, and credentials that mint a fresh token each time. */
async function startIssuer(t) {
  const revoked = new Set();
  const app = express().use(express.urlencoded(), ({ headers, body }, response, next) =>
    headers.authorization === `Basic ${btoa("buyer:p%40ss")}` || body.client_id === "public"
      ? next()
      : response.sendStatus(401),
  );
  app.post("/revoke", ({ body }, response) => (revoked.add(body.token), response.end()));
  app.post("/introspect", ({ body }, response) =>
    response.json({ active: !revoked.has(body.token) }),
  );
  const { url } = await listen(t, app);
  const surfaces = [{ name: "erp", introspectionEndpoint: `${url}/introspect` }];
  const terms = { ...HOLD, authority: { revocationEndpoint: `${url}/revoke`, surfaces } };
  let minted = 0;
  return {
    revoked,
    terms,
    connect: { token: () => `buyer.s3cret${++minted}`, controlToken, client },
  };
}

for (const each of [client, { id: "public" }]) {
  test(`the ${each.id} client revokes the work's own token, and no later one`, async (t) => {
    const { revoked, terms, connect } = await startIssuer(t);
    const { acme, gate, supplier } = await startPair(
      t,
      {},
      { connect: { ...connect, client: each } },
    );
    const order = await acme.delegate("chairs", terms);
    await assert.rejects(order.denied({ timeoutMs: 10 }), { code: "timeout" });
    await gate.connect(supplier.url, connect);
    await order.revoke();
    await order.denied(PATIENCE);
    await order.settled(PATIENCE);
    assert.deepEqual([...revoked], ["buyer.s3cret1"]);
  });
}

test("after a restart only `sentToken` is revoked, and the work is undone without it", async (t) => {
  const { revoked, terms, connect } = await startIssuer(t);
  const { acme, gate, supplier, erp } = await startPair(t, {}, { connect });
  const { id } = await acme.delegate("chairs", terms);
  await until("the order", () => erp.size);
  await gate.close();

  const vault = new Map();
  const credentials = ({ delegation }) => ({ ...connect, sentToken: vault.get(delegation) });
  const restarted = startGate(t, { store: gate.store, credentials });
  await restarted.connect(supplier.url, connect);
  const order = await restarted.get(id);
  await order.revoke();
  assert.equal((await order.settled(PATIENCE)).reason, "compensated");
  await until("the reason", async () => /sentToken/.test((await order.refresh()).lastError));
  assert.deepEqual([order.view.authority, revoked.size], ["revoking", 0]);

  vault.set(id, "buyer.s3cret1");
  await order.retry();
  await order.denied(PATIENCE);
  assert.deepEqual([...revoked], ["buyer.s3cret1"]);
});

test("the token of work that is paid for stays", async (t) => {
  const { revoked, terms, connect } = await startIssuer(t);
  const { acme } = await startPair(t, { execute: orderAndComplete }, { connect });
  for (const each of [terms, HOLD]) {
    await assert.rejects((await acme.delegate("chairs", each)).denied(PATIENCE), NotAllowed);
  }
  assert.equal(revoked.size, 0);
});

test("tokens that could not see the revocation through hold nothing", async (t) => {
  const { terms } = await startIssuer(t);
  const { gate, supplier } = await startPair(t);
  const token = jwt({ sub: "buyer", scope: "cancel" });
  const require = { cancel: ["cancel"] };
  const brief = () =>
    jwt({ sub: "buyer", scope: "cancel", exp: Math.round(Date.now() / 1000) + 600 });
  for (const [lacking, refusal] of [
    [{ client }, InvalidInput],
    [{ token }, InvalidInput],
    [{ token, client, controlToken: token }, InvalidInput],
    [{ token, client, require, controlToken: jwt({ scope: "read" }) }, CapabilityScopeDivergence],
    [{ token: brief, client, require }, CapabilityScopeDivergence],
  ]) {
    const acme = await gate.connect(supplier.url, lacking);
    await assert.rejects(
      acme.delegate("chairs", { ...terms, deadline: Date.now() + 3_600_000 }),
      refusal,
    );
  }
  assert.deepEqual([await gate.holds(), supplier.requests], [[], []]);
});

test("a token that a peer or a handler quotes is not logged, thrown or stored", async (t) => {
  const logged = t.mock.method(console, "error", () => undefined);
  const quote = (request, response) => {
    const error = { code: -32603, message: `bad ${request.headers.authorization}` };
    return response.status(500).json({ jsonrpc: "2.0", id: request.body.id, error });
  };
  let undos = 0;
  const undo = () => {
    if (undos++ === 0) throw new Error("the ERP refused erp.s3cret");
  };
  const { acme, gate, supplier, erp } = await startPair(
    t,
    { onError: undefined, effect: { undo, verify: undefined } },
    { onError: undefined, connect: { updates: "poll" } },
  );
  const order = await acme.delegate("chairs", HOLD);
  await until("the order", () => erp.size);
  supplier.intercept = (_, request, response) => quote(request, response);
  await order.revoke();
  const { lastError } = await until(
    "the failure",
    async () => (await order.refresh()).lastError && order.view,
  );
  const thrown = await order.settled({ timeoutMs: 1 }).catch((error) => error);
  supplier.intercept = undefined;
  await order.retry();
  await order.settled(PATIENCE);

  assert.match(logged.mock.calls[0].arguments[0], /undo/);
  const files = [gate.store, supplier.store].flatMap((file) => [file, `${file}-wal`]);
  const seen = [
    lastError,
    thrown,
    acme,
    order,
    gate,
    logged.mock.calls.map((call) => call.arguments),
  ];
  for (const text of [
    inspect(seen, { depth: 8 }),
    ...files.map((file) => readFileSync(file, "latin1")),
  ]) {
    assert.equal(text.includes("s3cret"), false);
  }
});
