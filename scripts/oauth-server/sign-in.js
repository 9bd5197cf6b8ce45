// oidc-provider as a team's identity provider, on a free loopback port. Its one argument is the
// client's redirect address. It prints its URL, and runs until stdin closes.
//
// Anyone can sign in, as the address that they type. One that begins with "unverified" is not
// verified, and one that begins with "treasurer" is in the group "finance".

import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";

import Provider from "oidc-provider";

const scope = "openid email groups";
const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });

const provider = new Provider(issuer, {
  clients: [
    { client_id: "console", client_secret: "100%+secret: yes", redirect_uris: [process.argv[2]] },
  ],
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  claims: { email: ["email", "email_verified"], groups: ["groups"] },
  pkce: { required: () => true },
  // The built-in page fetches a font from elsewhere.
  features: { devInteractions: { enabled: false } },
  findAccount: (_, accountId) => ({
    accountId,
    claims: () => ({
      sub: accountId,
      email: Buffer.from(accountId, "hex").toString(),
      email_verified: !accountId.startsWith(hex("unverified")),
      groups: accountId.startsWith(hex("treasurer")) ? ["finance"] : [],
    }),
  }),
});

function hex(text) {
  return Buffer.from(text).toString("hex");
}

async function interact(request, response) {
  const email = new URL(request.url, issuer).searchParams.get("email");
  if (!email) {
    response.setHeader("content-type", "text/html");
    response.end('<!doctype html><form><input name="email" aria-label="Email"></form>');
    return;
  }
  const accountId = hex(email);
  const grant = new provider.Grant({ accountId, clientId: "console" });
  grant.addOIDCScope(scope);
  const outcome = { login: { accountId }, consent: { grantId: await grant.save() } };
  await provider.interactionFinished(request, response, outcome);
}

const serve = provider.callback();
server.on("request", (request, response) =>
  (request.url.startsWith("/interaction/") ? interact : serve)(request, response),
);
console.log(issuer);
process.stdin.on("end", () => process.exit()).resume();
