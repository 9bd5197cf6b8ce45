declare const modules: Record<string, string | Uint8Array | WebAssembly.Module>;
export default modules;
