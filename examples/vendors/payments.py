"""Card payments through Stripe's own client, each under a hold.

This is tested on localstripe, an emulator, and never on Stripe. The lease is an example: Stripe
promises none. Before you copy it, allow for these differences:

- Stripe keeps an idempotency key for 24 hours, so a recipe can state `key_lasts`. localstripe
  ignores the key.
- Stripe refuses a second refund once nothing is left, so the undo can be `repeatable`. localstripe
  would make it.
- At Stripe a refund can be pending, or fail. At localstripe it always succeeds.
- Stripe's search can be an hour behind. List by `customer`, or state that hour as `lag`.
"""

from typing import Any, TypeAlias, TypedDict

import stripe

import holdback

Payment: TypeAlias = dict[str, Any]

UNPAID = ("canceled", "requires_payment_method")  # The second is how a decline ends.
CANCELABLE = ("requires_action", "requires_capture", "requires_confirmation")


class Bill(TypedDict):
    cents: int
    customer: str
    payment_method: str


def client_at(url: str, api_key: str) -> stripe.StripeClient:
    """It never retries: an error from a second try would say nothing about the first."""
    return stripe.StripeClient(api_key, base_addresses={"api": url}, max_network_retries=0)


def guard_payments(gate: holdback.Gate, client: stripe.StripeClient) -> holdback.GuardedFunction:
    intents, refunds = client.v1.payment_intents, client.v1.refunds

    @gate.effect("payment", supplier="https://stripe.example", lease=600)
    def pay(bill: Bill, *, key: str) -> Payment:
        try:
            intent = intents.create(
                {
                    "amount": bill["cents"],
                    "currency": "usd",
                    "customer": bill["customer"],
                    "payment_method": bill["payment_method"],
                    "confirm": True,
                    "off_session": True,
                    "metadata": {"holdback_key": key},
                },
                {"idempotency_key": key},
            )
        except stripe.CardError as declined:
            raise holdback.NotApplied from declined
        return summary(intent)

    @pay.find
    def made_under(bill: Bill, *, key: str) -> list[Payment]:
        # localstripe has no filter. At Stripe, list only those of the bill's `customer`.
        listed = intents.list({"limit": 100}).auto_paging_iter()
        return [summary(it) for it in listed if it.metadata.to_dict().get("holdback_key") == key]

    @pay.done
    def has_succeeded(payment: Payment) -> bool:
        return bool(payment["status"] == "succeeded")

    @pay.price
    def amount(payment: Payment) -> holdback.Money:
        return holdback.Money.from_minor_units(payment["amount"], "USD")

    @pay.undo
    def cancel_or_refund(payment: Payment, *, key: str) -> None:
        try:
            status = intents.retrieve(payment["id"]).status
        except stripe.StripeError as error:
            raise holdback.NotApplied from error  # Only a read failed, so it may be tried again.
        if status == "succeeded":
            refunds.create({"payment_intent": payment["id"]}, {"idempotency_key": key})
        elif status in CANCELABLE:
            intents.cancel(payment["id"], options={"idempotency_key": key})
        else:
            raise holdback.NotApplied  # It is still processing.

    @pay.verify
    def is_undone(payment: Payment) -> bool:
        intent = intents.retrieve(payment["id"])
        if intent.status != "succeeded":
            return intent.status in UNPAID
        # A refund can be pending, or fail. Only one that has succeeded counts.
        made = refunds.list({"payment_intent": intent.id}).auto_paging_iter()
        return sum(it.amount for it in made if it.status == "succeeded") >= intent.amount

    return pay


def summary(intent: stripe.PaymentIntent) -> Payment:
    """Holdback stores what a step returns, and the whole intent has a `client_secret` in it."""
    return {"id": intent.id, "status": intent.status, "amount": intent.amount}
