// Compiled by `make lint`, never run: the published types, as a strict project on Node sees them.

import { DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import type { AgentCard } from "@a2a-js/sdk";
import { McpServer as CoreServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { McpServer } from "@modelcontextprotocol/server";
import { InMemoryTaskStore as McpStore } from "@modelcontextprotocol/server/ext/tasks";
import { Gate, Ledger, Recipe, SigningKey } from "holdback";
import type * as holdback from "holdback";
import { connect } from "holdback/mcp";
import { Guard } from "holdback/mcp/server";
import { Guard as CoreGuard } from "holdback/mcp/server-2025";
import { z } from "zod";

declare const card: AgentCard;
const signer = await SigningKey.generate();
const gate = new Gate("holds.db", { delegator: "buyer", oversight: signer.publicJwk });
const order = await (await gate.connect("https://a.example")).delegate("chairs", { hold: "1 USD" });
(await order.result()).task?.artifacts satisfies unknown[] | undefined;
order.view.held satisfies number;
// @ts-expect-error Money is text.
await order.accept(12.5);
(await (await order.takeBack("wrong colour")).settled()).credited satisfies number;
for await (const entry of gate.journal({ since: new Date() })) entry.spent satisfies number;
// @ts-expect-error A term is cleared under this package's name for it.
await gate.setBudget("q4", "1 USD", { clear: ["per_call"] });
// @ts-expect-error The store's spelling is the only one.
order.view.task = "in-doubt";
// @ts-expect-error The gate's parts are private.
void gate.services;

const ledger = new Ledger("effects.db", { issuer: "supplier", signer });
const place = ledger.effect("purchase_order", {
  leaseMs: 1000,
  apply: async (value: { item: string }) => ({ number: value.item.length }),
  undo: async (_, { result }) => (result?.number ? { fee: "1 USD" } : undefined),
});
const executor = ledger.wrap({
  async execute(_request, _bus, work) {
    (await place(work, { item: "chairs" })).number satisfies number;
    // @ts-expect-error An effect's value is typed.
    await place(work, { items: 1 });
  },
});
ledger.guard(
  new DefaultRequestHandler(await ledger.advertise(card), new InMemoryTaskStore(), executor),
);

const info = { name: "acme", version: "1" };
const guard = new Guard(ledger, new McpStore());
new McpServer(info, { extensions: [guard] }).registerTool(
  "procure",
  { inputSchema: z.object({ item: z.string() }) },
  guard.tool(async ({ item }: { item: string }) => ({ content: [{ type: "text", text: item }] })),
);
new CoreServer(info).experimental.tasks.registerToolTask(
  "procure",
  { inputSchema: { item: z.string() } },
  new CoreGuard(ledger).tool(async ({ item }: { item: string }) => ({
    content: [{ type: "text", text: item }],
  })),
);
const call = await (
  await connect(gate, "https://a.example")
).delegate({ name: "procure" }, { hold: "1 USD" });
(await call.result()).output?.isError satisfies boolean | undefined;

const charge = gate.effect("charge", {
  supplier: "https://psp.example",
  call: async (cart: { cents: number }, { key }) => ({ id: key, amount: cart.cents }),
  find: (cart, { key }) => [{ id: key, amount: cart.cents }],
  verify: async ({ amount }, { request }) => amount < request.cents,
});
const payment = await charge({ cents: 1 }, { hold: "1 USD", revokeOnStop: true });
(await payment.result()).output?.amount satisfies number | undefined;
payment.view.basis satisfies "signed" | "observed" | "assumed" | "ruled" | undefined;
// @ts-expect-error A guarded function's request is typed.
await charge({ cent: 1 }, { hold: "1 USD" });
// @ts-expect-error A search gives a list.
new Recipe("acme", { find: () => ({ id: 1 }) });
const recipe = new Recipe("acme", { find: () => [{ number: 1 }], ref: ({ number }) => number });
await connect(gate, "https://a.example", { recipe });

/** Compiles only if each optional member also takes `undefined`, as from `process.env`. */
type Unset<T> = { [Name in keyof T]-?: object extends Pick<T, Name> ? undefined : T[Name] };
declare function unset<T>(): Unset<T>;
unset<holdback.GateOptions>() satisfies holdback.GateOptions;
unset<holdback.ConnectOptions>() satisfies holdback.ConnectOptions;
unset<holdback.Credentials>() satisfies holdback.Credentials;
unset<holdback.OAuthClient>() satisfies holdback.OAuthClient;
unset<holdback.Terms>() satisfies holdback.Terms;
unset<holdback.OnwardTerms>() satisfies holdback.OnwardTerms;
unset<holdback.Authority>() satisfies holdback.Authority;
unset<holdback.Surface>() satisfies holdback.Surface;
unset<holdback.WaitOptions>() satisfies holdback.WaitOptions;
unset<holdback.BudgetOptions>() satisfies holdback.BudgetOptions;
unset<holdback.JournalQuery>() satisfies holdback.JournalQuery;
unset<holdback.DelegationQuery>() satisfies holdback.DelegationQuery;
unset<holdback.Decision>() satisfies holdback.Decision;
unset<holdback.RuleOptions>() satisfies holdback.RuleOptions;
unset<holdback.RecipeDefinition<1, 2>>() satisfies holdback.RecipeDefinition<1, 2>;
unset<holdback.LedgerOptions>() satisfies holdback.LedgerOptions;
unset<holdback.EffectDefinition<1, 2>>() satisfies holdback.EffectDefinition<1, 2>;
