import { evidence, InvalidInput, type Jwk, type Keys } from "./core/index.js";

/** Signs receipts or rulings, in this process or in a KMS. */
export interface Signer {
  /** An Ed25519 or P-256 key. */
  readonly publicJwk: Jwk;
  /** An ES256 signature may be raw or DER. */
  sign(data: Uint8Array<ArrayBuffer>): Promise<Uint8Array | ArrayBuffer> | Uint8Array | ArrayBuffer;
}

const ALGORITHMS = {
  Ed25519: { name: "Ed25519" },
  ES256: { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" },
};

const algorithmOf = (jwk: Jwk) => (jwk.crv === "Ed25519" ? ALGORITHMS.Ed25519 : ALGORITHMS.ES256);

/** A private key in WebCrypto. */
export class SigningKey implements Signer {
  readonly publicJwk: Jwk;
  readonly #key: CryptoKey;
  readonly #secret: string;

  private constructor(publicJwk: Jwk, key: CryptoKey, secret: string) {
    this.publicJwk = publicJwk;
    this.#key = key;
    this.#secret = secret;
  }

  static async generate(algorithm: "Ed25519" | "ES256" = "Ed25519"): Promise<SigningKey> {
    if (!Object.hasOwn(ALGORITHMS, algorithm)) {
      throw new InvalidInput('the algorithm is "Ed25519" or "ES256"');
    }
    const pair = await crypto.subtle.generateKey(ALGORITHMS[algorithm], true, ["sign", "verify"]);
    const { kty, crv, x, y, d } = await crypto.subtle.exportKey(
      "jwk",
      (pair as CryptoKeyPair).privateKey,
    );
    return SigningKey.load({ kty, crv, x, y, d });
  }

  /** Takes a private JWK, as an object or as the text of its file. */
  static async load(jwk: Jwk | string): Promise<SigningKey> {
    const publicJwk = evidence.publicKeys(jwk).keys[0];
    const { d } = typeof jwk === "string" ? (JSON.parse(jwk.trim()) as Jwk) : jwk;
    if (!publicJwk || !d) throw new InvalidInput('a signing key is one private JWK, with its "d"');
    const { kty, crv, x, y } = publicJwk;
    try {
      const material = { kty, crv, x, y, d };
      const key = await crypto.subtle.importKey("jwk", material, algorithmOf(material), false, [
        "sign",
      ]);
      return new SigningKey(publicJwk, key, d);
    } catch (cause) {
      throw new InvalidInput('the private JWK is damaged: its "d" cannot be used', { cause });
    }
  }

  /** The private JWK, to be kept secret. */
  privateJwk(): Jwk {
    return { ...this.publicJwk, d: this.#secret };
  }

  sign(data: Uint8Array<ArrayBuffer>): Promise<ArrayBuffer> {
    return crypto.subtle.sign(algorithmOf(this.publicJwk), this.#key, data);
  }
}

/** The text of a JWKS with only the public members. */
export const publicKeys = (keys: Keys | undefined): string | undefined =>
  keys === undefined ? undefined : JSON.stringify(evidence.publicKeys(keys));
