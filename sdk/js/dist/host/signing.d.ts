import type { Answer } from "../core/step.js";
import type { Signer } from "../keys.js";
export declare const sign: (signer: Signer, input: string) => Promise<Answer>;
export declare function hmac(secret: string, input: string): Promise<Answer>;
