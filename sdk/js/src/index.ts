export type { A2AInput, A2AResult } from "./a2a/client.js";
export type { ConnectOptions } from "./a2a/connect.js";
export type { Executor } from "./a2a/executor.js";
export type { Webhook } from "./a2a/webhook.js";
export type { View } from "./core/gate.js";
export {
  BudgetExceeded,
  CapabilityScopeDivergence,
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
export type { Budget } from "./gate/budget.js";
export type { Credentials, OAuthClient, Peer, Token } from "./gate/credentials.js";
export type { Delegation, RuleOptions } from "./gate/delegation.js";
export { Gate, type GateOptions } from "./gate/gate.js";
export type { Supplier, Updates } from "./gate/supplier.js";
export type { Authority, Surface, Terms } from "./gate/terms.js";
export { SigningKey, type Signer } from "./keys.js";
export {
  NotApplied,
  type Effect,
  type EffectContext,
  type EffectDefinition,
  type UndoContext,
  type UndoOutcome,
} from "./ledger/effect.js";
export { Ledger, type LedgerOptions } from "./ledger/ledger.js";
export type { Onward, OnwardTerms } from "./ledger/onward.js";
export type { Work } from "./ledger/work.js";
export { NoRow, type Row, type SqlValue, type Statement, type Store } from "./store/store.js";
export type { WaitOptions } from "./waiting.js";
