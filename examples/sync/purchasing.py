"""One gate for a Django site, its Celery workers and `holdback worker purchasing:gate`."""

import functools
import os

import holdback.sync


def token() -> str:
    return os.environ["ACME_TOKEN"]


gate = holdback.sync.Gate(
    "holds.db", delegator="https://buyer.example", credentials=lambda peer: token
)
gate.set_budget("q4", "5000.00 USD")


@functools.cache
def acme() -> holdback.sync.Supplier:
    return gate.connect(os.environ["ACME_URL"], token=token)
