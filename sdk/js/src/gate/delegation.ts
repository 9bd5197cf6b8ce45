import {
  HoldbackError,
  InvalidInput,
  type AuditRecord,
  type gate,
  type JsonObject,
  type Keys,
  type Options,
} from "../core/index.js";
import type { Given } from "../host/command.js";
import type { Credentials } from "../host/credentials.js";
import type { Host } from "../host/host.js";
import { moneyText } from "../json.js";
import { publicKeys, type Signer } from "../keys.js";
import { checkNames, type Names } from "../names.js";
import { limited, unlessAborted, type WaitOptions } from "../waiting.js";
import { messageText, resultOf, type A2AInput, type A2AResult } from "./messages.js";
import { termsOf, type Terms } from "./terms.js";
import { viewOf, type RawView } from "./view.js";

export interface RuleOptions {
  /** Who rules: a person, or a reconciliation job. */
  by: string;
  reason: string;
  /** One of the delegation's oversight keys. */
  signer: Signer;
  /** What is written off or kept, such as "300.00 USD". The default is all of the hold. */
  amount?: string | undefined;
}

const RULE_OPTIONS: Names<RuleOptions> = { by: true, reason: true, signer: true, amount: true };

type Viewed = { view: RawView };

type Opening = Pick<Given, "credentials"> & Pick<Terms, "signal" | "revokeOnStop">;

/** The engine's error, under the name that this package gives it. */
function renamed(command: string, error: unknown): unknown {
  if (!(error instanceof HoldbackError)) return error;
  const { code, message } = error;
  if (code === "not_found") return new InvalidInput(message);
  if (code === "timed_out") return new HoldbackError("timeout", message);
  if (code === "unreachable" && command === "answer") {
    return new HoldbackError("not_delivered", message);
  }
  return error;
}

async function readHeld(host: Host, id: string): Promise<Viewed> {
  try {
    return await host.run<Viewed>({ buyer: { get: { id } } });
  } catch (cause) {
    // A `HoldbackError` would say that nothing was held.
    throw new Error(`delegation ${id} is held, and cannot be read`, { cause });
  }
}

/** Revokes for a caller that has stopped, and so will hear only its signal's reason. */
function abandon(host: Host, id: string): Promise<Viewed | void> {
  return host
    .run<Viewed>({ buyer: { abandon: { id } } })
    .catch((error: unknown) => host.observer.failed(`revoking ${id}`, error));
}

/** A handle on stored work. It holds nothing that a restart would lose. */
export class Delegation<Input = A2AInput, Output = A2AResult> {
  readonly id: string;
  readonly #host: Host;
  /** Those that sent it, for a result that is fetched after the host has forgotten them. */
  readonly #credentials: Credentials | undefined;
  readonly #revokeOnStop: boolean;
  #view: gate.View;
  #answered: string | null = null;

  /** @internal */
  constructor(host: Host, view: RawView, opened: Opening = {}) {
    this.#credentials = opened.credentials;
    this.#revokeOnStop = Boolean(opened.revokeOnStop);
    this.id = view.id;
    this.#host = host;
    this.#view = viewOf(view);
  }

  /** @internal `command` is the engine's `delegate` or `perform`. */
  static open<Input, Output>(
    host: Host,
    supplier: string,
    command: Options,
    opening: Opening,
  ): Promise<Delegation<Input, Output>> {
    const { credentials, signal, revokeOnStop } = opening;
    return host.observer.span("delegate", { supplier }, async (span) => {
      let onHeld!: (id: string) => void;
      const held = new Promise<string>((resolve) => (onHeld = resolve));
      const sent = host.run<Viewed>({ buyer: command }, { credentials, signal, onHeld });
      // Once the hold is saved the caller must get its handle, whatever becomes of the send.
      const id = await Promise.race([held, sent.then(({ view }) => view.id)]);
      span?.setAttribute("holdback.id", id);
      const reply = await unlessAborted(sent, signal).catch((error: unknown) => {
        if (!signal?.aborted) host.observer.failed(`sending ${id}`, error);
      });
      if (revokeOnStop && signal?.aborted) {
        await abandon(host, id);
        throw signal.reason;
      }
      const { view } = reply ?? (await readHeld(host, id));
      return new Delegation<Input, Output>(host, view, opening);
    });
  }

  /** As this handle last saw it. */
  get view(): gate.View {
    return this.#view;
  }

  /** Reads the view from the store. */
  refresh(): Promise<gate.View> {
    return this.#change("get");
  }

  /** Asks for the work to be stopped and undone. The hold stays until that is shown. */
  revoke(reason?: string): Promise<gate.View> {
    return this.#change("revoke", { reason });
  }

  /** Pays for completed work: all of the hold, or `amount` of it. */
  async accept(amount?: string): Promise<gate.View> {
    return this.#change("accept", { amount: moneyText(amount) });
  }

  /** Takes a receipt or a ruling that came by another road. */
  present(jws: string): Promise<gate.View> {
    return this.#change("present", { jws });
  }

  /** Signs a ruling and presents it. */
  async rule(verdict: gate.Ruling["verdict"], options: RuleOptions): Promise<gate.View> {
    checkNames("a ruling's options", options, RULE_OPTIONS);
    const { by, reason, signer, amount } = options;
    const key = JSON.stringify(signer.publicJwk);
    return this.#change(
      "rule",
      { verdict, by, reason, amount: moneyText(amount), key },
      { signer },
    );
  }

  /** Forgets the backoff, so that whatever is owed is due at once. */
  retry(): Promise<gate.View> {
    return this.#change("retry");
  }

  /** Replaces the supplier's pinned keys, the oversight keys, or both. */
  async rekey(pins: { keys?: Keys | undefined; oversight?: Keys | undefined }): Promise<gate.View> {
    checkNames("the key sets", pins, { keys: true, oversight: true });
    const { keys, oversight } = pins;
    const sets = { supplier_keys: publicKeys(keys), oversight_keys: publicKeys(oversight) };
    return this.#change("rekey", sets);
  }

  /** What would close the obligation, a sentence for each way. */
  async explain(): Promise<string[]> {
    return (await this.#run<{ ways: string[] }>("explain")).ways;
  }

  /** When each layer of stopping took effect. What was not observed is null. */
  async timeline(): Promise<JsonObject> {
    return JSON.parse((await this.#run<{ json: string }>("timeline")).json) as JsonObject;
  }

  /** The audit trail. */
  async records(): Promise<AuditRecord[]> {
    return (await this.#run<{ records: AuditRecord[] }>("records")).records;
  }

  /** Answers the question of an interrupted task. */
  async answer(input: Input): Promise<gate.View> {
    const message = messageText(this.#view.protocol, input);
    const reply = await this.#run<{ answered: string | null }>("answer", { message });
    this.#answered = reply.answered;
    return this.#view;
  }

  /** Delegates more work in the same context, under a hold of its own. */
  async followUp(input: Input, terms: Terms): Promise<Delegation<Input, Output>> {
    const { protocol, supplier } = this.#view;
    const delegate = {
      follows: this.id,
      message: messageText(protocol, input),
      terms: termsOf(terms),
    };
    return Delegation.open(this.#host, supplier, { delegate }, terms);
  }

  /**
   * Waits until the task ends or asks a question. `canceled` is an outcome, with whatever partial
   * artifacts there are; it does not mean undone. A timeout throws, with the code `timeout`.
   */
  async result(options: WaitOptions = {}): Promise<Output> {
    const answered = this.#answered;
    const reply = await this.#wait<Viewed & { result: string | null }>("result", options, {
      answered,
    });
    return resultOf(viewOf(reply.view), reply.result) as Output;
  }

  /** Waits for the hold to close. A timeout throws `CompensationUnconfirmedError`, and frees nothing. */
  async settled(options: WaitOptions = {}): Promise<gate.View> {
    await this.#wait("settled", options);
    return this.#view;
  }

  /**
   * Waits until every surface of the work's `authority` refuses its token, which may be long after
   * the hold has closed. A timeout throws, with the code `timeout`.
   */
  async denied(options: WaitOptions = {}): Promise<gate.View> {
    await this.#wait("denied", options);
    return this.#view;
  }

  /** `timeoutMs` is real time, whatever the gate's clock says. At its end the engine looks once more. */
  async #wait<Reply>(name: string, options: WaitOptions, fields: Options = {}): Promise<Reply> {
    checkNames("a wait's options", options, { timeoutMs: true, signal: true });
    const { timeoutMs = Infinity, signal } = options;
    const wait = (until: AbortSignal | undefined, timeout?: 0): Promise<Reply> =>
      unlessAborted(this.#run<Reply>(name, { ...fields, timeout }, { signal: until }), signal);
    try {
      return await limited(timeoutMs, signal, (limit) =>
        wait(limit).catch(async (error: unknown) => {
          if (error !== limit.reason || signal?.aborted) throw error;
          await this.refresh();
          return wait(signal, 0);
        }),
      );
    } catch (error) {
      if (this.#revokeOnStop && signal?.aborted && name !== "denied") {
        const revoked = await abandon(this.#host, this.id);
        if (revoked) this.#view = viewOf(revoked.view);
      }
      throw error;
    }
  }

  async #change(name: string, fields?: Options, given?: Given): Promise<gate.View> {
    await this.#run(name, fields, given);
    return this.#view;
  }

  async #run<Reply>(name: string, fields?: Options, given?: Given): Promise<Reply> {
    try {
      const command = { buyer: { [name]: { id: this.id, ...fields } } };
      const reply = await this.#host.run<Reply & Partial<Viewed>>(command, {
        credentials: this.#credentials,
        ...given,
      });
      if (reply.view) this.#view = viewOf(reply.view);
      return reply;
    } catch (error) {
      throw renamed(name, error);
    }
  }
}
