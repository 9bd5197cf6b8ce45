export type { Executor } from "./a2a/executor.js";
export type { View } from "./core/gate.js";
export {
  ApprovalRequired,
  BudgetExceeded,
  CapabilityScopeDivergence,
  Changed,
  CompensationUnconfirmedError,
  CorruptState,
  EvidenceRefused,
  Fenced,
  HoldbackError,
  InvalidInput,
  NotAllowed,
  TooLarge,
} from "./core/index.js";
export type { AuditRecord, Jwk, Jwks, Keys } from "./core/types.js";
export type {
  Budget,
  BudgetOptions,
  DelegationQuery,
  JournalEntry,
  JournalQuery,
} from "./gate/books.js";
export type { Decision, Delegation, RuleOptions } from "./gate/delegation.js";
export { Gate, type GateOptions, type Webhook } from "./gate/gate.js";
export type { A2AInput, A2AResult, GuardedResult } from "./gate/messages.js";
export {
  Recipe,
  type GuardedFunction,
  type GuardedFunctionDefinition,
  type RecipeDefinition,
  type StepContext,
} from "./gate/recipe.js";
export type { Return, ReturnView } from "./gate/return.js";
export type { ConnectOptions, Supplier, Updates } from "./gate/supplier.js";
export type { Authority, Surface, Terms } from "./gate/terms.js";
export type { Credentials, OAuthClient, Peer, Token } from "./host/credentials.js";
export { NotApplied } from "./host/handled.js";
export { SigningKey, type Signer } from "./keys.js";
export type {
  Effect,
  EffectContext,
  EffectDefinition,
  UndoContext,
  UndoOutcome,
} from "./ledger/effect.js";
export { Ledger, type LedgerOptions } from "./ledger/ledger.js";
export type { Onward, OnwardTerms } from "./ledger/onward.js";
export type { Work } from "./ledger/work.js";
export {
  NoRow,
  type KeyValueStore,
  type Row,
  type SqlValue,
  type Statement,
  type Store,
} from "./store/store.js";
export type { WaitOptions } from "./waiting.js";
