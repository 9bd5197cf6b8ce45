import { gate } from "../core/index.js";
import { CLAIM_MS, type Job, type Source } from "../worker.js";
import type { Book, Stored } from "./book.js";
import type { Courier } from "./courier.js";

/** The most delegations in flight for one supplier, so that a dead one cannot starve the rest. */
const SUPPLIER_SHARE = 16;

/** A delegator's due work, shared fairly among its suppliers. */
export class DueDelegations implements Source {
  readonly #load = new Map<string, number>();

  constructor(
    private readonly delegator: string,
    private readonly book: Book,
    private readonly courier: Courier,
  ) {}

  async claim(now: number, limit: number): Promise<Job[]> {
    const busy: string[] = [];
    for (const [supplier, load] of this.#load) {
      if (load >= SUPPLIER_SHARE) busy.push(supplier);
      else limit = Math.min(limit, SUPPLIER_SHARE - load);
    }
    const rows = await this.book.database.claim<Stored & { supplier: string }>(
      "claim_due_delegations",
      {
        delegator: this.delegator,
        protocols: JSON.stringify([...this.courier.protocols.keys()]),
        busy: JSON.stringify(busy),
        limit: Math.min(limit, SUPPLIER_SHARE),
        now,
        until: now + CLAIM_MS,
      },
    );
    return rows.map((row) => ({
      name: `delegation ${row.id}`,
      run: async (signal) => {
        this.#count(row.supplier, 1);
        try {
          await this.courier.perform(await this.book.apply(row.id, gate.advance, row), signal);
        } finally {
          this.#count(row.supplier, -1);
        }
      },
    }));
  }

  async nextWake(now: number): Promise<number | undefined> {
    const params = { delegator: this.delegator, now };
    return (await this.book.database.first<{ wake_at: number }>("next_delegation_wake", params))
      ?.wake_at;
  }

  #count(supplier: string, change: number): void {
    const load = (this.#load.get(supplier) ?? 0) + change;
    if (load > 0) this.#load.set(supplier, load);
    else this.#load.delete(supplier);
  }
}
