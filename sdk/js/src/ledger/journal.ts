// The ledger's states in the store: load, call, and save if no one else saved first.

import { CorruptState, ledger } from "../core/index.js";
import type { Observer } from "../observer.js";
import type { Database, Write } from "../store/database.js";
import { Changes } from "../waiting.js";

/** Names one state. */
export type Owner = { delegator: string; id: string };

interface Loaded {
  home: ledger.Home;
  revision?: number;
  state?: string;
}

interface HomeRow {
  ledger: string;
  purged_through: number | null;
  revision?: number | null;
  state?: string | null;
}

type Event<State> = (state: State, home: ledger.Home, now: number) => ledger.Step;

interface Saving {
  /** More for the same transaction. */
  also?: (step: ledger.Step) => Write[];
  /** A claim has moved the wake-up, so even an unchanged state must be written. */
  claimed?: boolean;
}

export const ownerKey = ({ delegator, id }: Owner): string => JSON.stringify([delegator, id]);

function existing(state: string | undefined, { id }: Owner): string {
  if (state === undefined) throw new CorruptState(`the ledger has no state for ${id}`);
  return state;
}

export class Journal {
  readonly changes = new Changes();

  constructor(
    readonly database: Database,
    readonly clock: () => number,
    private readonly observer: Observer,
    private readonly onWake: (wakeAt: number) => void,
  ) {}

  async home(): Promise<ledger.Home> {
    return (await this.#load("read_home", {})).home;
  }

  ownerOf(taskId: string): Promise<Owner | undefined> {
    return this.database.first("find_ledger_by_task", { task_id: taskId });
  }

  async isFenced(owner: Owner): Promise<boolean> {
    return (await this.database.first<{ fenced: number }>("is_fenced", owner))?.fenced === 1;
  }

  async inspect(owner: Owner): Promise<ledger.View> {
    const { state, home } = await this.#load("load_ledger", owner);
    return ledger.inspect(existing(state, owner), home, this.clock());
  }

  async effect(owner: Owner, key: string): Promise<{ value: unknown; result: unknown }> {
    const params = { ...owner, effect_key: key };
    const row = await this.database.first<{ arguments: string; result: string | null }>(
      "load_effect",
      params,
    );
    if (!row) throw new CorruptState(`the store has no arguments for effect ${key}`);
    return {
      value: JSON.parse(row.arguments),
      result: JSON.parse(row.result ?? "null") ?? undefined,
    };
  }

  apply(owner: Owner, event: Event<string>, saving?: Saving): Promise<ledger.Step> {
    return this.upsert(
      owner,
      (state, home, now) => event(existing(state, owner), home, now),
      saving,
    );
  }

  /** For the events that may be the first of their state. */
  async upsert(
    owner: Owner,
    event: Event<string | undefined>,
    { also, claimed }: Saving = {},
  ): Promise<ledger.Step> {
    for (;;) {
      const { home, state, revision } = await this.#load("load_ledger", owner);
      const now = this.clock();
      const step = event(state, home, now);
      const extra = also?.(step) ?? [];
      if (step.state === state && extra.length === 0 && !claimed) return step;

      const { taskId, phase, fenced, finished, attention, openedAt, lastError } = step.view;
      const columns = {
        task_id: taskId,
        phase,
        fenced,
        finished,
        attention,
        opened_at: openedAt,
        last_error: lastError,
      };
      const params = {
        ...owner,
        ...columns,
        revision,
        now,
        state: step.state,
        wake_at: step.wakeAt,
      };
      const writes = [
        { name: state === undefined ? "insert_ledger" : "update_ledger", params, guard: true },
        ...step.records.map(({ seq, line }) => ({
          name: "insert_ledger_record",
          params: { ...owner, seq, line },
        })),
        ...extra,
      ];
      if (await this.database.transact(writes, step.wakeAt)) continue;
      this.changes.announce(ownerKey(owner));
      this.observer.saved(step.records);
      if (step.wakeAt !== undefined) this.onWake(step.wakeAt);
      return step;
    }
  }

  async #load(statement: string, params: Partial<Owner>): Promise<Loaded> {
    const row = await this.database.first<HomeRow>(statement, params);
    if (!row) {
      await this.database.transact([{ name: "init_home", params: { ledger: ledger.mintId() } }]);
      return this.#load(statement, params);
    }
    const home = { ledger: row.ledger, purgedThrough: row.purged_through ?? undefined };
    return { home, revision: row.revision ?? undefined, state: row.state ?? undefined };
  }
}
