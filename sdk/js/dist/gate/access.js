// Whether the credentials cover the work.
import { admission } from "../core/index.js";
import { bearer } from "./credentials.js";
export const ACCESS_OPTIONS = {
    token: true,
    controlToken: true,
    headers: true,
    client: true,
    keys: true,
    scopes: true,
    holds: true,
    require: true,
    hops: true,
    aliases: true,
    strict: true,
    others: true,
};
export class Admission {
    requirements;
    options;
    clock;
    #warned = new Set();
    constructor(requirements, options, clock) {
        this.requirements = requirements;
        this.options = options;
        this.clock = clock;
    }
    /** Throws `CapabilityScopeDivergence`, or gives the credentials with the token that it judged. */
    async admit(credentials, work) {
        const { skill, anySkill, deadline, authority } = work;
        const { controlToken } = credentials;
        const horizon = deadline?.valueOf();
        const token = await bearer(credentials.token);
        const refreshable = typeof credentials.token === "function" && !authority;
        this.#judge(token, {
            skill,
            any_skill: anySkill,
            hops: this.options.hops,
            horizon,
            refreshable,
        });
        if (controlToken !== undefined) {
            // It starts no skill and came down no chain, but it reads, cancels and compensates.
            const lifetime = { horizon, refreshable: typeof controlToken === "function" };
            this.#judge(await bearer(controlToken), { any_skill: true, ...lifetime });
        }
        return { ...credentials, token };
    }
    #judge(token, asked) {
        const { prepared, uses } = this.requirements;
        const { scopes, holds, require, aliases, strict, others } = this.options;
        const grant = scopes !== undefined || token === undefined ? { scopes: scopes ?? "" } : { token };
        const options = { uses, holds, require, aliases, strict, others, ...asked };
        const { detail } = admission.admit(prepared, grant, options, this.clock());
        for (const warning of [detail.message ?? [], detail.warnings ?? []].flat()) {
            if (!this.#warned.has(warning))
                console.warn(`holdback: admitted with a warning: ${warning}`);
            this.#warned.add(warning);
        }
    }
}
