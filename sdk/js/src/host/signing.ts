import type { Answer } from "../core/step.js";
import type { Signer } from "../keys.js";

const utf8 = (text: string): Uint8Array<ArrayBuffer> => new TextEncoder().encode(text);

function signed(bytes: Uint8Array | ArrayBuffer): Answer {
  const base64 = btoa(String.fromCharCode(...new Uint8Array(bytes)));
  const signature = base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  return { signed: { signature } };
}

export const sign = async (signer: Signer, input: string): Promise<Answer> =>
  signed(await signer.sign(utf8(input)));

export async function hmac(secret: string, input: string): Promise<Answer> {
  const algorithm = { name: "HMAC", hash: "SHA-256" };
  const key = await crypto.subtle.importKey("raw", utf8(secret), algorithm, false, ["sign"]);
  return signed(await crypto.subtle.sign(algorithm, key, utf8(input)));
}
