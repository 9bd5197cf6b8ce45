// Takes a delegator's messages, whichever protocol brought them.

import { ledger, NotAllowed, type JsonObject } from "../core/index.js";
import type { Observer } from "../observer.js";
import { Jobs } from "../worker.js";
import { ownerKey, type Journal, type Owner } from "./journal.js";
import type { Undoer } from "./undoer.js";
import { RunningWork } from "./work.js";

const ANSWER_WITHIN_MS = 2000;
const ANONYMOUS = "anonymous";

export class Desk {
  readonly #undoing = new Jobs();

  constructor(
    readonly journal: Journal,
    readonly observer: Observer,
    private readonly undoer: Undoer,
    private readonly options: { trustMessage?: boolean; answerWithinMs?: number },
  ) {}

  /** Whom a caller speaks for. `claimed` is what its message says. */
  speaker(authenticated: string | undefined, claimed: unknown): string {
    if (authenticated) return authenticated;
    if (this.options.trustMessage !== true)
      throw new NotAllowed("the caller is not authenticated as a delegator");
    return typeof claimed === "string" ? claimed : ANONYMOUS;
  }

  /** The message for the component. `envelope` is the extension's value, if there is one. */
  message(authenticated: string | undefined, envelope: unknown): ledger.Message {
    const delegator = this.speaker(
      authenticated,
      (envelope as JsonObject | null | undefined)?.delegator,
    );
    return { delegator, envelope: JSON.stringify(envelope) };
  }

  asksCompensation(message: ledger.Message): boolean {
    return message.envelope !== undefined && ledger.locate(message).compensate;
  }

  /** `owner` is given for a message that names a task. */
  admit(message: ledger.Message, owner = this.#locate(message)): Promise<ledger.Step> {
    return this.journal.upsert(owner, (state, home, now) =>
      ledger.admit(state, home, message, now),
    );
  }

  start(owner: Owner): RunningWork {
    return new RunningWork(this.journal, owner);
  }

  /** Raises the fence and starts the undo. False if the work has completed. */
  cancel({ delegator, id }: Owner, taskId: string | undefined): Promise<boolean> {
    return this.#fence({ delegator, taskId }, { delegator, id });
  }

  async #fence(message: ledger.Message, owner: Owner): Promise<boolean> {
    const step = await this.journal.upsert(owner, (state, home, now) =>
      ledger.fence(state, home, message, now),
    );
    if (step.decision === "too_late") return false;
    this.#undoing
      .start((signal) => this.undoer.drive(owner, signal))
      .catch((error: unknown) => this.observer.failed(`undoing ${owner.id}`, error));
    return true;
  }

  /** The extension's value for a fenced state: its receipt if the undo is quick, else `pending`. */
  async answer(owner: Owner): Promise<JsonObject | undefined> {
    let view: ledger.View | undefined;
    const probe = async () =>
      (view = await this.journal.inspect(owner)).phase !== "undoing" || undefined;
    const timeoutMs = this.options.answerWithinMs ?? ANSWER_WITHIN_MS;
    await this.journal.changes.until(ownerKey(owner), probe, { timeoutMs });
    return view?.answer;
  }

  async compensate(message: ledger.Message): Promise<JsonObject | undefined> {
    const owner = this.#locate(message);
    await this.#fence(message, owner);
    return this.answer(owner);
  }

  close(): Promise<void> {
    return this.#undoing.stop();
  }

  #locate(message: ledger.Message): Owner {
    return { delegator: message.delegator, id: ledger.locate(message).id };
  }
}
