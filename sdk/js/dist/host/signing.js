const utf8 = (text) => new TextEncoder().encode(text);
function signed(bytes) {
    const base64 = btoa(String.fromCharCode(...new Uint8Array(bytes)));
    const signature = base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
    return { signed: { signature } };
}
export const sign = async (signer, input) => signed(await signer.sign(utf8(input)));
export async function hmac(secret, input) {
    const algorithm = { name: "HMAC", hash: "SHA-256" };
    const key = await crypto.subtle.importKey("raw", utf8(secret), algorithm, false, ["sign"]);
    return signed(await crypto.subtle.sign(algorithm, key, utf8(input)));
}
