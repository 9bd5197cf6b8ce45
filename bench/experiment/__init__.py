"""What does cancel really stop? docs/experiment.md has the method and the results.

`tool` is the world and keeps the ground truth. `agent` is the supplier's job, and each `over_*`
module serves it and buys it over one protocol, behind a `lossy` link. `gateway` puts the gateway
between those two. `trial` steers one trial, reads the buyer's `books` and writes its row.
`summary` prints the tables.
"""
