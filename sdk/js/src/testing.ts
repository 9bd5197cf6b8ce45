// For whoever writes a store: checks it against everything that Holdback relies on.

import type { Entry, KeyValueStore } from "./store/store.js";

/** The store under test, confined to keys of its own. */
class Trial {
  readonly #store: KeyValueStore;
  readonly #prefix = `check-${crypto.randomUUID()}/`;
  readonly #written = new Set<string>();

  constructor(store: KeyValueStore) {
    this.#store = store;
  }

  get largestValue(): number {
    return Math.min(this.#store.largestValue ?? Infinity, 2 ** 20);
  }

  async get(key: string): Promise<string | null> {
    return (await this.#store.get(this.#prefix + key)) ?? null;
  }

  async scan(start: string, end: string, limit: number): Promise<[string, string][]> {
    const entries = await this.#store.scan(this.#prefix + start, this.#prefix + end, limit);
    return entries.map(({ key, value }) => [key.slice(this.#prefix.length), value]);
  }

  commit(expect: Values, set: Values): Promise<boolean> {
    const entries = (values: Values): Entry[] =>
      Object.entries(values).map(([key, value]) => ({ key: this.#prefix + key, value }));
    for (const key of Object.keys(set)) this.#written.add(key);
    return this.#store.commit(entries(expect), entries(set));
  }

  async cleanUp(): Promise<void> {
    await this.commit({}, Object.fromEntries([...this.#written].map((key) => [key, null])));
  }
}

type Values = Record<string, string | null>;

const RACERS = 16;

function same(found: unknown, expected: unknown): void {
  const [shown, wanted] = [found, expected].map((it) => JSON.stringify(it) ?? "undefined");
  if (shown !== wanted) {
    throw new Error(`expected ${wanted?.slice(0, 200)}, and got ${shown?.slice(0, 200)}`);
  }
}

const race = (commit: (racer: string) => Promise<boolean>): Promise<boolean[]> =>
  Promise.all(Array.from({ length: RACERS }, (_, racer) => commit(String(racer))));

const RULES: Record<string, (store: Trial) => Promise<void>> = {
  async "a commit is read back, replaced and deleted"(store) {
    same(await store.get("a"), null);
    for (const value of ["1", "2", null]) {
      same(await store.commit({}, { a: value }), true);
      same(await store.get("a"), value);
      same(await store.scan("", "~", 10), value === null ? [] : [["a", value]]);
    }
  },

  async "a value is kept exactly"(store) {
    const values = [
      "007",
      '{"b": 1.0,  "a":"\\u0000"}',
      " é 椅子 🪑\r\n",
      "x".repeat(store.largestValue),
    ];
    for (const value of values) {
      await store.commit({}, { a: value });
      same(await store.get("a"), value);
      same(await store.scan("a", "b", 1), [["a", value]]);
      same(await store.commit({ a: value }, { b: "1" }), true);
    }
  },

  async "a scan is in the order of bytes, from its start, below its end, and within its limit"(
    store,
  ) {
    const keys = [
      "%2F/",
      "-/",
      "./",
      "/",
      "09/",
      "10/",
      "A/",
      "Z/",
      "_/",
      "a/",
      "a/b/",
      "a0/",
      "z/",
    ];
    for (const key of keys.toReversed()) await store.commit({}, { [key]: key });
    const entries = keys.map((key) => [key, key]);
    same(await store.scan("", "~", 100), entries);
    same(await store.scan("A/", "a/", 100), entries.slice(6, 9));
    same(await store.scan("0", "~", 3), entries.slice(4, 7));
    same(await store.scan("b", "c", 100), []);
  },

  async "a long scan is whole"(store) {
    const keys = Array.from({ length: 1200 }, (_, index) => String(index).padStart(4, "0"));
    for (let at = 0; at < keys.length; at += 20) {
      await store.commit({}, Object.fromEntries(keys.slice(at, at + 20).map((key) => [key, "1"])));
    }
    same((await store.scan("", "~", 5000)).length, keys.length);
  },

  async "a commit changes nothing unless every expectation holds"(store) {
    await store.commit({}, { a: "1", b: "x" });
    const unmet: Values[] = [{ a: "2" }, { a: null }, { c: "1" }, { a: "1", b: "X" }, { a: "1.0" }];
    for (const expect of unmet) {
      same(await store.commit(expect, { d: "1", a: "3", b: null }), false);
      same([await store.get("a"), await store.get("b"), await store.get("d")], ["1", "x", null]);
    }
    same(await store.commit({ a: "1", b: "x", c: null }, { a: "3", b: null }), true);
    same(await store.scan("", "~", 10), [["a", "3"]]);
  },

  async "of commits that race from one reading, no two hold"(store) {
    for (let round = 0; round < 5; round++) {
      const before = await store.get("a");
      const won = await race((racer) =>
        store.commit({ a: before }, { a: `${round} ${racer}`, b: `${round} ${racer}` }),
      );
      same(won.filter(Boolean).length, 1);
      const winner = `${round} ${won.indexOf(true)}`;
      same([await store.get("a"), await store.get("b")], [winner, winner]);
    }
  },

  async "an expectation holds until the commit, even of a key that it does not write"(store) {
    // Each racer writes its own key, on condition that the other's is absent.
    for (let round = 0; round < RACERS; round++) {
      const [left, right] = [`left${round}`, `right${round}`];
      const won = await Promise.all([
        store.commit({ [right]: null }, { [left]: "1" }),
        store.commit({ [left]: null }, { [right]: "1" }),
      ]);
      same(won.every(Boolean), false);
    }
  },

  async "a commit is seen whole, or not at all"(store) {
    for (let round = 1; round <= RACERS; round++) {
      let isOver = false;
      const value = String(round);
      const committed = store.commit({}, { a: value, b: value, c: value });
      const watch = async (first: string, second: string): Promise<void> => {
        while (!isOver) {
          if ((await store.get(first)) === value) return same(await store.get(second), value);
          await new Promise((resolve) => setTimeout(resolve));
        }
      };
      await Promise.all([
        committed.finally(() => (isOver = true)),
        watch("a", "c"),
        watch("c", "a"),
      ]);
    }
  },
};

/**
 * Rejects with the first rule that the store breaks. It writes only under a fresh prefix, and deletes
 * what it wrote. It cannot show that a commit survives a crash: see to that in the store's settings.
 */
export async function checkStore(store: KeyValueStore): Promise<void> {
  for (const [rule, check] of Object.entries(RULES)) {
    const trial = new Trial(store);
    try {
      await check(trial);
    } catch (cause) {
      const why = cause instanceof Error ? cause.message : String(cause);
      throw new Error(`the store breaks the rule that ${rule}: ${why}`, { cause });
    } finally {
      await trial.cleanUp().catch(() => undefined);
    }
  }
}
