"""One gate for a Django site, its Celery workers and `holdback worker purchasing:gate`."""

import functools
import os
from typing import Any

import httpx

import holdback.sync


def token() -> str:
    return os.environ["ACME_TOKEN"]


gate = holdback.sync.Gate(
    "holds.db",
    delegator="https://buyer.example",
    oversight="oversight.jwks",
    credentials=lambda peer: token,
)
gate.set_budget("q4", "5000.00 USD")


@functools.cache
def acme() -> holdback.sync.Supplier:
    return gate.connect(os.environ["ACME_URL"], token=token)


def psp(method: str, path: str, **options: Any) -> Any:
    url = os.environ["PSP_URL"] + path
    return httpx.request(method, url, timeout=30, **options).raise_for_status().json()


@gate.effect("charge", supplier="https://psp.example", lease=120)
def charge(payment: dict[str, Any], *, key: str) -> Any:
    return psp("POST", "/charges", json=payment | {"reference": key})


@charge.find
def charges(payment: dict[str, Any], *, key: str) -> Any:
    return psp("GET", "/charges", params={"reference": key})


@charge.undo
def refund(found: dict[str, Any]) -> None:
    psp("POST", f"/charges/{found['id']}/refund")


@charge.verify
def is_refunded(found: dict[str, Any]) -> Any:
    return psp("GET", f"/charges/{found['id']}")["refunded"]
