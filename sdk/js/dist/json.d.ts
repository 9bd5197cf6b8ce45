/** Compact JSON with sorted keys: equal for equal values, in every SDK. */
export declare function canonical(what: string, value: unknown): string;
export declare const utf8: (text: string) => Uint8Array<ArrayBuffer>;
export declare function base64url(bytes: Uint8Array | ArrayBuffer): string;
export declare const hex: (bytes: ArrayBuffer) => string;
export declare const sha256Hex: (text: string) => Promise<string>;
