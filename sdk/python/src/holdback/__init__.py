"""Keeps a budget hold until signed evidence says that delegated work is undone."""

from holdback._clock import Clock
from holdback._errors import (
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
)
from holdback._keys import Signer, SigningKey
from holdback._ledger import Effect, Fee, Irreversible, Ledger, NotApplied, NotYet, Work
from holdback._money import Money

__all__ = [
    "BudgetExceeded",
    "CapabilityScopeDivergence",
    "Clock",
    "CompensationUnconfirmedError",
    "CorruptState",
    "Effect",
    "EvidenceRefused",
    "Fee",
    "Fenced",
    "HoldbackError",
    "InvalidInput",
    "Irreversible",
    "Ledger",
    "Money",
    "NotAllowed",
    "NotApplied",
    "NotYet",
    "Signer",
    "SigningKey",
    "TooLarge",
    "Work",
]
