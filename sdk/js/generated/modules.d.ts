declare const modules: Record<string, string | WebAssembly.Module>;
export default modules;
