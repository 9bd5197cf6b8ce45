"""The buyer's API without `await`. One gate serves every thread, and every forked process.

Each name here does what the same name in `holdback` does, and takes the same arguments. Errors,
`Money`, views and keys are `holdback`'s own.
"""

from holdback.sync._handles import Delegation, Gate, GuardedFunction, Return, Supplier

__all__ = ["Delegation", "Gate", "GuardedFunction", "Return", "Supplier"]
