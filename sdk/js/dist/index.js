export { ApprovalRequired, BudgetExceeded, CapabilityScopeDivergence, Changed, CompensationUnconfirmedError, CorruptState, EvidenceRefused, Fenced, HoldbackError, InvalidInput, NotAllowed, TooLarge, } from "./core/index.js";
export { Gate } from "./gate/gate.js";
export { Recipe, } from "./gate/recipe.js";
export { NotApplied } from "./host/handled.js";
export { SigningKey } from "./keys.js";
export { Ledger } from "./ledger/ledger.js";
export { NoRow, } from "./store/store.js";
