// The order book of a supplier that has never heard of Holdback, and a gate to deal with it.

import { SigningKey } from "holdback";
import { startGate } from "./world.js";

export const oversight = (await SigningKey.generate()).publicJwk;

export class Books {
  orders = [];
  fenced = new Set();
  /** The key of each cancel. */
  cancels = [];

  get standing() {
    return this.orders.filter(({ cancelled }) => !cancelled).map(({ item }) => item);
  }

  place(item, reference) {
    if (this.fenced.has(reference)) throw new Error("the reference is blocked");
    this.orders.push({ id: `po-${this.orders.length + 1}`, item, reference, cancelled: false });
    return this.orders.at(-1);
  }

  search = (key) => this.orders.filter(({ reference }) => reference === key);
  get = (id) => this.orders.find((order) => order.id === id);

  cancel(id, key) {
    this.cancels.push(key);
    return Object.assign(this.get(id), { cancelled: true });
  }

  steps = {
    find: (_, { key }) => this.search(key),
    fence: (_, { key }) => void this.fenced.add(key),
    undo: ({ id }, { key }) => this.cancel(id, key),
    verify: ({ id }) => this.get(id).cancelled,
  };
}

export const startOverseenGate = (t, options) => startGate(t, { oversight, ...options });
