"""Keeps a budget hold until signed evidence says that delegated work is undone."""

from holdback._clock import Clock
from holdback._credentials import Credentials, OAuthClient, Peer
from holdback._errors import (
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
)
from holdback._gate.authority import Authority, Surface
from holdback._gate.budgets import Budget, JournalEntry
from holdback._gate.delegation import Delegation
from holdback._gate.effect import GuardedFunction
from holdback._gate.gate import Gate
from holdback._gate.recipe import Recipe, RecipeOptions
from holdback._gate.returns import Return, ReturnView
from holdback._gate.supplier import Supplier
from holdback._gate.terms import Terms
from holdback._gate.webhook import Webhook
from holdback._handlers import Fee, NotApplied
from holdback._keys import Signer, SigningKey
from holdback._ledger import Effect, Irreversible, Ledger, NotYet, Onward, Work
from holdback._money import Money
from holdback.core import AuditRecord
from holdback.core.gate import View

__all__ = [
    "ApprovalRequired",
    "AuditRecord",
    "Authority",
    "Budget",
    "BudgetExceeded",
    "CapabilityScopeDivergence",
    "Changed",
    "Clock",
    "CompensationUnconfirmedError",
    "CorruptState",
    "Credentials",
    "Delegation",
    "Effect",
    "EvidenceRefused",
    "Fee",
    "Fenced",
    "Gate",
    "GuardedFunction",
    "HoldbackError",
    "InvalidInput",
    "Irreversible",
    "JournalEntry",
    "Ledger",
    "Money",
    "NotAllowed",
    "NotApplied",
    "NotYet",
    "OAuthClient",
    "Onward",
    "Peer",
    "Recipe",
    "RecipeOptions",
    "Return",
    "ReturnView",
    "Signer",
    "SigningKey",
    "Supplier",
    "Surface",
    "Terms",
    "TooLarge",
    "View",
    "Webhook",
    "Work",
]
