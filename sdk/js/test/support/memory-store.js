/** A whole `KeyValueStore`, though not a durable one. Each call yields first, as a network would. */
export class MemoryStore {
  entries = new Map();

  async get(key) {
    await new Promise(setImmediate);
    return this.entries.get(key);
  }

  async scan(start, end, limit) {
    await new Promise(setImmediate);
    const keys = [...this.entries.keys()].filter((key) => start <= key && key < end).sort();
    return keys.slice(0, limit).map((key) => ({ key, value: this.entries.get(key) }));
  }

  async commit(expect, set) {
    await new Promise(setImmediate);
    if (expect.some(({ key, value }) => (this.entries.get(key) ?? null) !== value)) return false;
    for (const { key, value } of set) {
      if (value === null) this.entries.delete(key);
      else this.entries.set(key, value);
    }
    return true;
  }
}
