// The engine's commands about a server's inbound requests, for every protocol alike.

import {
  InvalidInput,
  NotAllowed,
  TooLarge,
  type JsonObject,
  type Options,
} from "../core/index.js";
import type { Empty, OneOf } from "../core/step.js";
import type { Host } from "../host/host.js";
import type { WorkId } from "./work.js";

/** Work that is to be admitted once the server has chosen its task's id. */
export interface Arrival {
  delegator: string;
  envelope: string | null;
  arrived_at: number;
}

export type Refusal = "forbidden" | "task_not_found" | "not_cancelable" | "invalid" | "unavailable";

/** What to do with a request, unless it is refused. */
export type Verdict = OneOf<{
  pass: Empty;
  work: Arrival;
  answer: { answer: string; message: string | null };
  fenced: { work: WorkId };
}>;

export interface Admitted {
  work: WorkId;
  decision: "start" | "resume" | "repeat" | "reject";
  task_id: string | null;
  answer: string | null;
  text: string | null;
  if_missing: { wait: number; state: string } | null;
}

export const parseAnswer = (text: string | null | undefined): JsonObject | undefined =>
  text ? (JSON.parse(text) as JsonObject) : undefined;

export class Inbound {
  readonly host: Host;
  readonly #refusal: (kind: Refusal, message: string) => Error;

  /** `refusal` makes the protocol's own error. */
  constructor(host: Host, refusal: (kind: Refusal, message: string) => Error) {
    this.host = host;
    this.#refusal = refusal;
  }

  /** `caller` gives the delegator that the request is authenticated as, if any. */
  async receive(
    caller: () => string | undefined | Promise<string | undefined>,
    request: Options,
  ): Promise<Verdict> {
    type Refused = { refuse?: { kind: Refusal; message: string } };
    const verdict = await this.#run<Verdict & Refused>(async () => ({
      receive: { caller: (await caller()) || undefined, request },
    }));
    if (verdict.refuse) throw this.#refusal(verdict.refuse.kind, verdict.refuse.message);
    return verdict;
  }

  admit({ delegator, envelope }: Arrival, taskId: string): Promise<Admitted> {
    return this.#run(async () => ({ admit: { delegator, envelope, task_id: taskId } }));
  }

  /** The extension's value for fenced work: its receipt if the undo is quick, or else `pending`. */
  async answer(work: WorkId): Promise<JsonObject | undefined> {
    const reply = await this.#run<{ answer: string | null }>(async () => ({ answer: { work } }));
    return parseAnswer(reply.answer);
  }

  /** The caller hears of its own mistakes, and nothing of ours. */
  async #run<Reply>(command: () => Promise<Options>): Promise<Reply> {
    try {
      return await this.host.run({ supplier: await command() });
    } catch (error) {
      if (
        error instanceof NotAllowed ||
        error instanceof InvalidInput ||
        error instanceof TooLarge
      ) {
        throw this.#refusal("invalid", error.message);
      }
      this.host.observer.failed("a request to the ledger", error);
      throw this.#refusal("unavailable", "The ledger is unavailable.");
    }
  }
}
