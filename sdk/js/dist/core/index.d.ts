export * as admission from "./admission.js";
export * as engine from "./engine.js";
export * as evidence from "./evidence.js";
export * as gate from "./gate.js";
export * as ledger from "./ledger.js";
export * as money from "./money.js";
export * as timeline from "./timeline.js";
export { ApprovalRequired, BudgetExceeded, CapabilityScopeDivergence, Changed, CompensationUnconfirmedError, CorruptState, EvidenceRefused, Fenced, HoldbackError, InvalidInput, NotAllowed, TooLarge, } from "./errors.js";
export type * from "./types.js";
