"""The buyer's side.

`gate`, `supplier` and `delegation` are what a user holds. They give events to `runtime`, which has
`book` save each step, and then performs its actions through `http` or one of the `drivers`.
"""
