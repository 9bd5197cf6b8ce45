"""The supplier's side. Only the `a2a_*` modules know of a protocol, and they load on demand."""

from holdback._ledger.effect import Effect, Fee, Irreversible, NotApplied, NotYet
from holdback._ledger.ledger import Ledger
from holdback._ledger.onward import Onward
from holdback._ledger.work import Work

__all__ = ["Effect", "Fee", "Irreversible", "Ledger", "NotApplied", "NotYet", "Onward", "Work"]
