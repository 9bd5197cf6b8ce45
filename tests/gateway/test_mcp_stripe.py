"""The ready recipe for Stripe's refund tool, on @stripe/mcp 0.2.5 against localstripe."""

import json
import sys

import pytest
from mcp_support import OLD, PEERS, Wire, await_money, content, refusal, start_server
from test_ready_recipes import LOCALSTRIPE, Account

CONFIG = """
[budgets.agents]
limit = "100.00 USD"

[upstreams.shop]
command = {command}
budget = "agents"
include = ["stripe-mcp-refunds"]
"""


class LosingAccount(Account):
    """Loses the answer to every refund of 13.00 USD."""

    lost_keys = frozenset()

    def _relay(self, it):
        key = dict(it.headers).get("idempotency-key")
        if b"amount=1300" not in it.body:
            return super()._relay(it)
        # Stripe's client tries again under one key, which Stripe honours and localstripe does not.
        if key not in self.lost_keys:
            self.lost_keys |= {key}
            super()._relay(it)
        return None


@pytest.fixture
def account():
    process, port = start_server(sys.executable, "-c", LOCALSTRIPE)
    with process, (account := LosingAccount(f"http://127.0.0.1:{port}")).wire.running():
        yield account


def test_refunds_are_held_and_one_whose_answer_is_lost_is_not_made_twice(start_gateway, account):
    pay = account.books.payment_intents.create
    small, large = pay(account.bill(2000)).id, pay(account.bill(50000)).id
    command = ["node", str(PEERS / "stripe.js"), account.wire.url.rpartition(":")[2]]
    gateway = start_gateway(CONFIG.format(command=json.dumps(command)))
    agent = Wire(gateway.url + "/shop", OLD)

    def refund(payment, **amount):
        return agent.call("create_refund", {"payment_intent": payment, **amount})

    assert len(content(agent.call("list_payment_intents", {}))) == 2
    assert content(refund(small))["amount"] == 2000
    assert content(refund(large, amount=500))["amount"] == 500
    assert refusal(refund(large, amount=500))["reason"] == "repeat"
    assert refusal(refund(large))["reason"] == "over_budget"
    assert refusal(refund("pi_unknown", amount=1))["reason"] == "invalid"
    await_money(gateway, spent=2500)

    own, note = refund(large, amount=1300)["result"]["content"]
    assert "Failed to create refund" in own["text"]
    assert "An order may exist" in note["text"]
    again = refusal(refund(large, amount=1300))
    assert again["ordered"] == "unknown" and "token" not in again
    await_money(gateway, held=1300, spent=2500)
    assert sorted(it.amount for it in account.books.refunds.list().data) == [500, 1300, 2000]
