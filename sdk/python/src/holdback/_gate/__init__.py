"""The buyer's side.

`book` saves steps, `runtime` performs what they hand out, and `drivers` know the protocols.
`gate`, `supplier` and `delegation` are what a user holds.
"""
