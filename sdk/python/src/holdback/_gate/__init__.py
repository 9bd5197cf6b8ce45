"""The buyer's side.

`gate`, `supplier` and `delegation` are what a user holds: each of their methods is one of the
engine's commands. The modules named for a protocol have its own types, and load on demand.
"""
