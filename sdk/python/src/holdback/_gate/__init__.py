"""The buyer's side.

`gate`, `supplier`, `effect` and `delegation` are what a user holds: each of their methods is one of
the engine's commands. `recipe` has the user's steps, and `steps` runs them. The modules named for a
protocol have its own types, and load on demand.
"""
