"""Celery tasks: `celery --app tasks worker`, with CELERY_BROKER_URL and CELERY_RESULT_BACKEND."""

from celery import Celery
from purchasing import acme, charge, gate

app = Celery("tasks")


@app.task(acks_late=True)
def order(key: str) -> str:
    """If the task is delivered again, its key gives the first delegation."""
    return acme().delegate("40 chairs", key=key, hold="1250.00 USD", budget="q4").id


@app.task(acks_late=True)
def pay_deposit(key: str) -> str:
    """With `settle="manual"`, the deposit can be taken back until it is accepted."""
    return charge({"cents": 9900}, key=key, hold="99.00 USD", budget="q4", settle="manual").id


@app.task
def take_back(key: str) -> str | None:
    placed = gate.find(key)
    if placed is None:
        return None
    placed.revoke()
    return placed.settled(timeout=60).reason
