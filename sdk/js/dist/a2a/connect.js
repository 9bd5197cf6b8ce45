// Reads an agent's card, and admits work against it.
import { A2A_PROTOCOL_VERSION, A2A_VERSION_HEADER } from "@a2a-js/sdk";
import { admission, HoldbackError, InvalidInput } from "../core/index.js";
import { ACCESS_OPTIONS } from "../gate/access.js";
import { peerKey } from "../gate/keyring.js";
import { Supplier } from "../gate/supplier.js";
import { ANSWER_TIMEOUT_MS, httpUrl, readBody } from "../http.js";
import { checkNames } from "../names.js";
import { kindOf } from "../observer.js";
const OPTIONS = { ...ACCESS_OPTIONS, card: true, updates: true };
function cardUrlOf(url) {
    const parsed = httpUrl(url);
    if (!parsed.pathname.endsWith(".json")) {
        parsed.pathname = `${parsed.pathname.replace(/\/+$/, "")}/.well-known/agent-card.json`;
    }
    return parsed.href;
}
async function fetchCard(fetch, url) {
    let why;
    try {
        const response = await fetch(url, {
            headers: { [A2A_VERSION_HEADER]: A2A_PROTOCOL_VERSION },
            redirect: "manual",
            signal: AbortSignal.timeout(ANSWER_TIMEOUT_MS),
        });
        const body = await readBody(response);
        if (response.ok)
            return body;
        why = `HTTP ${response.status}${response.status < 400 ? ", and no redirect is followed" : ""}`;
    }
    catch (error) {
        if (error instanceof HoldbackError)
            throw error;
        why = kindOf(error);
    }
    throw new HoldbackError("unreachable", `cannot read the agent card at ${url}: ${why}`);
}
export async function connect(services, protocol, url, options) {
    checkNames("a connection's options", options, OPTIONS);
    const cardUrl = cardUrlOf(url);
    const agent = admission.prepare(options.card ?? (await fetchCard(services.fetch, cardUrl)));
    if (!agent.terms)
        throw new InvalidInput(`the card at ${cardUrl} has no JSON-RPC or REST interface`);
    const terms = agent.terms;
    const possible = {
        push: agent.detail.push && protocol.inbox,
        stream: agent.detail.streaming && terms.protocol === "a2a",
        poll: true,
    };
    const offered = Object.keys(possible).filter((way) => possible[way]);
    const updates = options.updates ?? offered[0] ?? "poll";
    if (!offered.includes(updates)) {
        throw new InvalidInput(`updates can be ${offered.join(" or ")} here: the card must offer it, and push needs a webhook`);
    }
    protocol.updates.set(peerKey(terms), updates);
    if (terms.supplier_keys && !options.keys && !options.card)
        terms.card_url = cardUrl;
    const uses = updates === "push" ? ["push"] : [];
    return new Supplier(services, { protocol, terms, prepared: agent.prepared, uses, updates }, options);
}
