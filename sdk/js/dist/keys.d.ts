import { type Jwk, type Keys } from "./core/index.js";
/** Signs receipts or rulings, in this process or in a KMS. */
export interface Signer {
    /** An Ed25519 or P-256 key. */
    readonly publicJwk: Jwk;
    /** An ES256 signature may be raw or DER. */
    sign(data: Uint8Array<ArrayBuffer>): Promise<Uint8Array | ArrayBuffer> | Uint8Array | ArrayBuffer;
}
/** A private key in WebCrypto. */
export declare class SigningKey implements Signer {
    #private;
    readonly publicJwk: Jwk;
    private constructor();
    static generate(algorithm?: "Ed25519" | "ES256"): Promise<SigningKey>;
    /** Takes a private JWK, as an object or as the text of its file. */
    static load(jwk: Jwk | string): Promise<SigningKey>;
    /** The private JWK, to be kept secret. */
    privateJwk(): Jwk;
    sign(data: Uint8Array<ArrayBuffer>): Promise<ArrayBuffer>;
}
/** The text of a JWKS with only the public members. */
export declare const publicKeys: (keys: Keys | undefined) => string | undefined;
