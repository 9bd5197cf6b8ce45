// Whether the credentials cover the work.
import { admission } from "../core/index.js";
import { bearer } from "./credentials.js";
/** Throws `CapabilityScopeDivergence`, or gives the credentials with the token that it judged. */
export async function admit({ prepared, uses }, { scopes, holds, require, hops, aliases, strict }, credentials, { skill, anySkill, deadline }, now) {
    const token = await bearer(credentials.token);
    const grant = scopes !== undefined || token === undefined ? { scopes: scopes ?? "" } : { token };
    const lifetime = {
        horizon: deadline?.valueOf(),
        refreshable: typeof credentials.token === "function",
    };
    const table = { uses, holds, require, hops, aliases, strict };
    admission.admit(prepared, grant, { skill, any_skill: anySkill, ...table, ...lifetime }, now);
    return { ...credentials, token };
}
