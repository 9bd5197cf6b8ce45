// The books of the JavaScript shops: the same file of JSON lines as shop.py keeps.
import { randomUUID } from "node:crypto";
import { appendFileSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

import { z } from "zod";

const path = process.argv[2];
const write = (entry) => appendFileSync(path, JSON.stringify(entry) + "\n");
const entries = () => readFileSync(path, "utf8").split("\n").filter(Boolean).map(JSON.parse);
const orders = () => new Map(entries().flatMap(({ order }) => (order ? [[order.id, order]] : [])));
const result = (value) => ({ content: [{ type: "text", text: JSON.stringify(value) }] });

export const orderSchema = z.strictObject({
  item: z.string(),
  total: z.string(),
  reference: z.string().default(""),
});

export async function place(wanted) {
  const order = { id: `o-${randomUUID().slice(-12)}`, ...wanted, status: "placed" };
  write({ order });
  if (order.item === "fatal") process.exit(1);
  while (order.item === "slow" && !entries().some((it) => it.go)) await sleep(20);
  write({ finished: order.id });
  return result(order);
}

export function addTools(server) {
  const add = (name, shape, run) =>
    server.registerTool(name, { inputSchema: z.object(shape) }, (args) => result(run(args)));
  server.registerTool("place_order", { inputSchema: orderSchema }, place);
  add("find_orders", { reference: z.string() }, ({ reference }) => ({
    orders: [...orders().values()].filter((it) => it.reference === reference),
  }));
  add("get_order", { id: z.string() }, ({ id }) => orders().get(id));
  add("cancel_order", { id: z.string() }, ({ id }) => {
    const order = { ...orders().get(id), status: "cancelled" };
    write({ order, cancel: id });
    return order;
  });
}
