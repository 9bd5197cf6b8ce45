"""The supplier's side.

`ledger`, `effect` and `work` are what a user holds. Each of their methods is one of the engine's
commands. The modules named for a protocol only translate, and load on demand.
"""

from holdback._ledger.effect import Effect, Irreversible, NotYet
from holdback._ledger.ledger import Ledger
from holdback._ledger.onward import Onward
from holdback._ledger.work import Work

__all__ = ["Effect", "Irreversible", "Ledger", "NotYet", "Onward", "Work"]
