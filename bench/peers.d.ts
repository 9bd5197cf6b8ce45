// The peers are installed only by `make bench`, and the types are checked without them.

declare module "@biscuit-auth/biscuit-wasm";
declare module "@cedar-policy/cedar-wasm/nodejs";
