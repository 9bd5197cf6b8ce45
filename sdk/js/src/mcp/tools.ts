// The supplier's side of MCP Tasks, as far as the two revisions are alike.

import { Fenced, NotAllowed, type JsonObject, type Options } from "../core/index.js";
import {
  Inbound,
  parseAnswer,
  type Admitted,
  type Refusal,
  type Verdict,
} from "../ledger/inbound.js";
import type { Ledger } from "../ledger/ledger.js";
import { RunningWork, type Work, type WorkId } from "../ledger/work.js";
import { unlessAborted } from "../waiting.js";

/** The key in `_meta` of the extension's values, and of its parameters on the compensation tool. */
const META_KEY = "holdback/compensation";

export const COMPENSATION_TOOL = "holdback_compensate";

/** What the server's token verifier found. */
export interface AuthInfo {
  clientId: string;
  extra?: Record<string, unknown> | undefined;
}

export interface GuardOptions {
  /** The delegator that a caller speaks for. The default is `extra.sub`, or else the client's id. */
  delegatorOf?: ((auth: AuthInfo) => string | undefined | Promise<string | undefined>) | undefined;
  /** The tools whose handlers are your own wrappers round `guard.tool`, which it cannot recognise. */
  wrapped?: readonly string[] | undefined;
}

export interface Caller {
  auth: AuthInfo | undefined;
  meta: Record<string, unknown> | undefined;
}

/** A task that the server has just made, in its own store. */
export interface NewTask<Result> {
  id: string;
  run(work: Work): Promise<Result>;
  finish(result: Result): Promise<void>;
  fail(): Promise<void>;
  cancel(): Promise<unknown>;
}

/** Neither SDK has a public way to look a tool up. Should this change, no tool is found guarded. */
type Registry = { _registeredTools?: Record<string, { handler?: { createTask?: object } }> };

/** The functions that any `Guard.tool` has given. */
const guarded = new WeakSet<object>();

export function markGuarded<Handler extends object>(handler: Handler): Handler {
  guarded.add(handler);
  return handler;
}

const subject = ({ clientId, extra }: AuthInfo): string =>
  typeof extra?.sub === "string" ? extra.sub : clientId;

export const refusalOf = (error: unknown): Refusal | undefined =>
  (error as { kind?: Refusal }).kind;

export const metaOf = (answer: JsonObject | undefined): JsonObject =>
  answer ? { [META_KEY]: answer } : {};

export class GuardedTools {
  readonly #ledger: Ledger;
  readonly #options: GuardOptions;
  readonly #inbound: Inbound;

  /** `rpcError` makes the SDK's error for invalid parameters. */
  constructor(ledger: Ledger, options: GuardOptions, rpcError: (message: string) => Error) {
    this.#ledger = ledger;
    this.#options = options;
    this.#inbound = new Inbound(ledger.host, (kind, message) =>
      kind === "unavailable" ? new Error(message) : Object.assign(rpcError(message), { kind }),
    );
  }

  /** How the compensation tool is listed. */
  async listing(): Promise<{ description: string; _meta: JsonObject }> {
    const description =
      "Undoes delegated work and gives a signed receipt. For Holdback clients, not for models.";
    return { description, _meta: { [META_KEY]: (await this.#ledger.extension()).params } };
  }

  /** Refuses delegated work for a tool that is not guarded: its receipt would leave out what it did. */
  async screen(server: object, name: unknown, caller: Caller): Promise<void> {
    if (caller.meta?.[META_KEY] === undefined || this.#isOurs(server, name)) return;
    await this.#call(caller, "unguarded");
  }

  /** Whether a call would be refused because of who makes it. No work is admitted. */
  async isForbidden(server: object, name: unknown, caller: Caller): Promise<boolean> {
    if (!this.#isOurs(server, name)) return false;
    return this.#call(caller, "guarded").then(
      () => false,
      (error: unknown) => refusalOf(error) === "forbidden",
    );
  }

  async compensate(caller: Caller): Promise<{ content: []; _meta: JsonObject }> {
    const { answer } = await this.#call(caller, "compensation");
    return { content: [], _meta: metaOf(parseAnswer(answer?.answer)) };
  }

  /** Starts the work in the background. For a repeat, `task_id` is the first task's. */
  async start<Result extends { isError?: boolean | undefined }>(
    caller: Caller,
    task: NewTask<Result>,
  ): Promise<Admitted> {
    let admitted: Admitted | undefined;
    try {
      const { work } = await this.#call(caller, "guarded");
      if (!work) throw new NotAllowed(`compensation is asked of ${COMPENSATION_TOOL}`);
      admitted = await this.#inbound.admit(work, task.id);
      if (admitted.decision === "start") void this.#run(admitted.work, task);
      return admitted;
    } finally {
      if (admitted?.decision !== "start") await task.cancel();
    }
  }

  receive({ auth }: Caller, request: Options): Promise<Verdict> {
    const { delegatorOf = subject } = this.#options;
    return this.#inbound.receive(() => auth && delegatorOf(auth), request);
  }

  /** The `_meta` that answers a cancel. */
  async answer(work: WorkId): Promise<JsonObject> {
    return metaOf(await this.#inbound.answer(work));
  }

  #isOurs(server: object, name: unknown): boolean {
    if (name === COMPENSATION_TOOL || this.#options.wrapped?.includes(String(name))) return true;
    const handler = (server as Registry)._registeredTools?.[String(name)]?.handler;
    return handler !== undefined && guarded.has(handler.createTask ?? handler);
  }

  #call(caller: Caller, tool: string): Promise<Verdict> {
    const envelope = JSON.stringify(caller.meta?.[META_KEY]);
    return this.receive(caller, { tool_call: { envelope, tool } });
  }

  async #run<Result extends { isError?: boolean | undefined }>(
    id: WorkId,
    task: NewTask<Result>,
  ): Promise<void> {
    const { host } = this.#ledger;
    const report = (error: unknown): void => host.observer.failed(`the tool of ${id.id}`, error);
    const work = new RunningWork(host, id);
    let needsUndo = true;
    try {
      const result = await unlessAborted(task.run(work), work.signal);
      needsUndo = (await work.publish(result.isError ? "failed" : "completed")).cancel;
      await task.finish(result);
    } catch (error) {
      const wasFenced = error instanceof Fenced || work.signal.aborted;
      if (!wasFenced) report(error);
      await (wasFenced ? task.cancel() : task.fail()).catch(report);
    }
    await work.release(needsUndo && !work.signal.aborted);
  }
}
