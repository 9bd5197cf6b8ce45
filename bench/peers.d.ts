// The peer is installed only by `make bench`, and the types are checked without it.

declare module "@cedar-policy/cedar-wasm/nodejs";
