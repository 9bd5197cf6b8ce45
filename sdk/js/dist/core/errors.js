/** The base of every error that Holdback throws. Its message never holds a token. */
export class HoldbackError extends Error {
    name = "HoldbackError";
    code;
    detail;
    constructor(code, message, details = {}) {
        super(message, details);
        this.code = code;
        this.detail = details.detail ?? {};
    }
}
/** The token could start the task but not see it through. Nothing was sent. */
export class CapabilityScopeDivergence extends HoldbackError {
    name = "CapabilityScopeDivergence";
    constructor(message, details) {
        super("capability_scope_divergence", message, details);
    }
    /** The fewest scopes that would do. */
    get missing() {
        return (this.detail.missing ?? []);
    }
}
/** Nothing shows yet that the work was undone, so the hold stays. */
export class CompensationUnconfirmedError extends HoldbackError {
    name = "CompensationUnconfirmedError";
    constructor(message, details) {
        super("compensation_unconfirmed", message, details);
    }
}
/** A receipt or ruling does not count. */
export class EvidenceRefused extends CompensationUnconfirmedError {
    name = "EvidenceRefused";
    code = "evidence_refused";
}
/** The state forbids the event. */
export class NotAllowed extends HoldbackError {
    name = "NotAllowed";
    constructor(message, details) {
        super("not_allowed", message, details);
    }
}
/** The work was cancelled, so no effect may begin. */
export class Fenced extends HoldbackError {
    name = "Fenced";
    constructor(message, details) {
        super("fenced", message, details);
    }
}
export class InvalidInput extends HoldbackError {
    name = "InvalidInput";
    constructor(message, details) {
        super("invalid_input", message, details);
    }
}
export class CorruptState extends HoldbackError {
    name = "CorruptState";
    constructor(message, details) {
        super("corrupt_state", message, details);
    }
}
export class TooLarge extends HoldbackError {
    name = "TooLarge";
    constructor(message, details) {
        super("too_large", message, details);
    }
}
/** The hold would take its budget past the limit. Nothing was held or sent. */
export class BudgetExceeded extends HoldbackError {
    name = "BudgetExceeded";
    constructor(message, details) {
        super("budget_exceeded", message, details);
    }
}
const BY_CODE = {
    capability_scope_divergence: CapabilityScopeDivergence,
    compensation_unconfirmed: CompensationUnconfirmedError,
    evidence_refused: EvidenceRefused,
    not_allowed: NotAllowed,
    fenced: Fenced,
    invalid_input: InvalidInput,
    corrupt_state: CorruptState,
    too_large: TooLarge,
};
export function errorFor(code, message, detail) {
    const Kind = BY_CODE[code];
    return Kind ? new Kind(message, { detail }) : new HoldbackError(code, message, { detail });
}
