import type { Failure } from "./step.js";
import type { JsonObject } from "./types.js";

interface Details extends ErrorOptions {
  detail?: JsonObject;
}

/** The base of every error that Holdback throws. Its message never holds a token. */
export class HoldbackError extends Error {
  override name = "HoldbackError";
  readonly code: string;
  readonly detail: JsonObject;

  constructor(code: string, message: string, details: Details = {}) {
    super(message, details);
    this.code = code;
    this.detail = details.detail ?? {};
  }
}

/** The token could start the task but not see it through. Nothing was sent. */
export class CapabilityScopeDivergence extends HoldbackError {
  override name = "CapabilityScopeDivergence";

  constructor(message: string, details?: Details) {
    super("capability_scope_divergence", message, details);
  }

  /** The fewest scopes that would do. */
  get missing(): string[] {
    return (this.detail.missing ?? []) as string[];
  }
}

/** Nothing shows yet that the work was undone, so the hold stays. */
export class CompensationUnconfirmedError extends HoldbackError {
  override name = "CompensationUnconfirmedError";

  constructor(message: string, details?: Details) {
    super("compensation_unconfirmed", message, details);
  }
}

/** A receipt or ruling does not count. */
export class EvidenceRefused extends CompensationUnconfirmedError {
  override name = "EvidenceRefused";
  override readonly code = "evidence_refused";
}

/** The state forbids the event. */
export class NotAllowed extends HoldbackError {
  override name = "NotAllowed";

  constructor(message: string, details?: Details) {
    super("not_allowed", message, details);
  }
}

/** The work was cancelled, so no effect may begin. */
export class Fenced extends HoldbackError {
  override name = "Fenced";

  constructor(message: string, details?: Details) {
    super("fenced", message, details);
  }
}

export class InvalidInput extends HoldbackError {
  override name = "InvalidInput";

  constructor(message: string, details?: Details) {
    super("invalid_input", message, details);
  }
}

export class CorruptState extends HoldbackError {
  override name = "CorruptState";

  constructor(message: string, details?: Details) {
    super("corrupt_state", message, details);
  }
}

export class TooLarge extends HoldbackError {
  override name = "TooLarge";

  constructor(message: string, details?: Details) {
    super("too_large", message, details);
  }
}

/** A budget refused the hold. `detail` has the `budget`, the `cause` and what is `available`. */
export class BudgetExceeded extends HoldbackError {
  override name = "BudgetExceeded";

  constructor(message: string, details?: Details) {
    super("budget_exceeded", message, details);
  }
}

/** The answer was not sent, because the raise that it asked for awaits approval. */
export class ApprovalRequired extends HoldbackError {
  override name = "ApprovalRequired";

  constructor(message: string, details?: Details) {
    super("approval_required", message, details);
  }
}

/** The delegation is no longer as this handle saw it. Call `refresh`, and decide again. */
export class Changed extends HoldbackError {
  override name = "Changed";

  constructor(message: string, details?: Details) {
    super("changed", message, details);
  }
}

const BY_CODE: Record<string, new (message: string, details: Details) => HoldbackError> = {
  approval_required: ApprovalRequired,
  budget_exceeded: BudgetExceeded,
  changed: Changed,
  capability_scope_divergence: CapabilityScopeDivergence,
  compensation_unconfirmed: CompensationUnconfirmedError,
  evidence_refused: EvidenceRefused,
  not_allowed: NotAllowed,
  fenced: Fenced,
  invalid_input: InvalidInput,
  corrupt_state: CorruptState,
  too_large: TooLarge,
};

export function errorFor({ code, message, detail }: Failure): HoldbackError {
  const Kind = BY_CODE[code];
  const details = { detail: JSON.parse(detail) as JsonObject };
  return Kind ? new Kind(message, details) : new HoldbackError(code, message, details);
}
