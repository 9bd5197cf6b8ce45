// What each runtime is asked to do: replay the scenarios, and sign with WebCrypto.

import { SigningKey } from "holdback";
import { evidence, gate } from "holdback/core";
import { replay } from "./replay.js";

async function ruledWith(algorithm) {
  const signer = await SigningKey.generate(algorithm);
  const parties = { delegator: "https://buyer.example", supplier: "https://supplier.example" };
  const options = { oversight_keys: { keys: [signer.publicJwk] } };
  const terms = {
    ...parties,
    protocol: "a2a",
    endpoint: parties.supplier,
    class: "procurement",
    amount: 100,
    currency: "USD",
    options,
  };
  const sent = gate.submit(gate.open(terms, 1).state, 1);
  const unanswered = gate.reply(sent.state, { ticket: "send", body: "reset" }, 2);
  const { state } = gate.revoke(unanswered.state, {}, 2);
  const input = gate.draftRuling(
    state,
    { by: "ops", verdict: "undone", reason: "read the books" },
    signer.publicJwk,
    3,
  );
  const signature = new Uint8Array(await signer.sign(new TextEncoder().encode(input)));
  const base64url = btoa(String.fromCharCode(...signature))
    .replaceAll("+", "-")
    .replaceAll("/", "_")
    .replaceAll("=", "");
  return gate.present(state, evidence.seal(input, base64url, signer.publicJwk), 4).view.reason;
}

export const exercise = async (scenarios) => ({
  replays: scenarios.map(([, scenario]) => replay(scenario)),
  rulings: [await ruledWith("Ed25519"), await ruledWith("ES256")],
});
