import type { gate, Options } from "../core/index.js";
import type { WaitOptions } from "../waiting.js";
import { membersOf } from "./books.js";

/** A return at one moment. Its amounts are in minor units of the delegation's currency. */
export interface ReturnView {
  obligation: gate.Obligation;
  /** What the work had cost when the return opened. */
  amount: number;
  credited: number;
  /** Why it closed. */
  reason?: string;
  basis?: gate.Basis;
}

interface Viewer {
  readonly view: gate.View;
  refresh(): Promise<unknown>;
}

/** A handle on a delegation's latest return. Rule on it, or retry it, through the delegation. */
export class Return {
  readonly #delegation: Viewer;
  readonly #wait: (options: WaitOptions) => Promise<unknown>;

  /** @internal */
  constructor(delegation: Viewer, wait: (options: WaitOptions) => Promise<unknown>) {
    this.#delegation = delegation;
    this.#wait = wait;
  }

  /** As this handle or its delegation last saw it. */
  get view(): ReturnView {
    const raw = { credited: 0, ...(this.#delegation.view.detail.return as Options) };
    return membersOf<ReturnView>(raw, ["obligation", "amount", "credited", "reason", "basis"]);
  }

  /** Reads the view from the store. */
  async refresh(): Promise<ReturnView> {
    await this.#delegation.refresh();
    return this.view;
  }

  /** Waits for it to close. A timeout throws `CompensationUnconfirmedError`, and credits nothing. */
  async settled(options: WaitOptions = {}): Promise<ReturnView> {
    await this.#wait(options);
    return this.view;
  }
}
