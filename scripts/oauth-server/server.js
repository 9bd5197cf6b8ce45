// oidc-provider on a free loopback port. It prints its URL, and runs until stdin closes.
// Tokens are opaque; with `resource=urn:jwt:SECONDS`, a token is a JWT that lasts that long.

import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";

import Provider from "oidc-provider";

const scope = "orders";
const client = (id) => ({
  client_id: id,
  // With characters that Basic authentication has to encode.
  client_secret: `${id}: 100%+secret`,
  grant_types: ["client_credentials"],
  redirect_uris: [],
  response_types: [],
  scope,
});

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });

const provider = new Provider(issuer, {
  clients: [client("buyer"), client("tool")],
  scopes: [scope],
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  ttl: {
    ClientCredentials: (_, token) => token.resourceServer?.accessTokenTTL ?? 3600,
  },
  features: {
    devInteractions: { enabled: false },
    clientCredentials: { enabled: true },
    introspection: { enabled: true, allowedPolicy: () => true },
    revocation: {
      enabled: true,
      allowedPolicy: (_, caller, token) => caller.clientId === token.clientId,
    },
    resourceIndicators: {
      getResourceServerInfo: (_, resource) => ({
        scope,
        accessTokenFormat: "jwt",
        accessTokenTTL: Number(resource.split(":").at(-1)),
      }),
    },
  },
});

server.on("request", provider.callback());
console.log(issuer);
process.stdin.on("end", () => process.exit()).resume();
