// Peers on loopback that each fail a send in their own way.

import { execFileSync } from "node:child_process";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { constants, deflateRawSync, gzipSync } from "node:zlib";
import { freePort, listen } from "./world.js";

const SPACES = [Buffer.alloc(2 ** 20, " "), { finishFlush: constants.Z_FULL_FLUSH }];

/** The first gibibyte of a gzip stream, in a mebibyte. */
const BOMB = Buffer.concat([gzipSync(...SPACES), ...Array(1023).fill(deflateRawSync(...SPACES))]);

function selfSigned() {
  const subject = ["-subj", "/CN=127.0.0.1", "-keyout", "-", "-out", "-", "-nodes"];
  const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"];
  const pem = execFileSync("openssl", ["req", "-x509", ...key, ...subject], { stdio: "pipe" });
  return { key: pem, cert: pem };
}

/** Gives their URLs, and how many sends each has heard. */
export async function startFaultyPeers(t) {
  const behaviours = {
    reset: (request) => request.socket.resetAndDestroy(),
    // A client that quietly tried again would be refused, and might think that nothing had left.
    vanishing: (_, __, server) => server.close().closeAllConnections(),
    bomb: (_, response) => response.writeHead(200, { "content-encoding": "gzip" }).end(BOMB),
  };
  const [urls, heard] = [{}, {}];
  for (const [name, behave] of Object.entries(behaviours)) {
    const server = createServer((request, response) => {
      if (request.method === "GET") return response.end();
      if (!request.headers["content-length"]) return response.writeHead(411).end();
      heard[name] = (heard[name] ?? 0) + 1;
      request.resume().on("end", () => behave(request, response, server));
    });
    urls[name] = (await listen(t, server)).url;
  }
  urls.untrusted = (await listen(t, createTlsServer(selfSigned()))).url.replace("http", "https");
  urls.refused = `http://127.0.0.1:${await freePort()}`;
  return { urls, heard };
}
