// The buyer's side of MCP Tasks, in both revisions.
import { ACCESS_OPTIONS, Supplier } from "../gate/supplier.js";
import { checkNames } from "../names.js";
/** Stored delegations name their endpoint in this spelling. */
const normalised = (url) => (URL.canParse(url) ? new URL(url).href : url);
/** Connects to an MCP server over Streamable HTTP, in whichever revision it speaks. */
export async function connect(gate, url, options = {}) {
    checkNames("a connection's options", options, ACCESS_OPTIONS);
    return Supplier.connect(gate, { mcp: { url: normalised(url) } }, options);
}
export function resume(gate, url, options = {}) {
    if (url === undefined)
        return undefined;
    checkNames("a connection's options", options, ACCESS_OPTIONS);
    const to = { mcp: { url: normalised(url), resume_only: true } };
    return Supplier.connect(gate, to, options).then(() => undefined);
}
