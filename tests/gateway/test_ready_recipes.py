"""The ready recipes: Stripe's own client on localstripe, and a stand-in for a UCP merchant."""

import re
import subprocess
import sys

import httpx
import pytest
import stripe
from agent import code, settled
from gateways import DELEGATOR, ROOT, http, until
from shop import Server

import holdback.sync

# localstripe's own command listens on every address, and keeps its books in a shared file.
LOCALSTRIPE = """
import os, socket, sys, threading
from aiohttp import web
from localstripe import resources, server
resources.Store.dump_to_disk = lambda store: None
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
threading.Thread(target=lambda: (sys.stdin.read(), os._exit(0))).start()
web.run_app(server.app, sock=listener, print=None)
"""
SECRET = "sk_test_only_the_gateway_has"
STRIPE = """
[budgets.agents]
limit = "500.00 USD"

[upstreams.stripe]
http = "https://api.stripe.com"
encoding = "form"
token = { env = "STRIPE_SECRET_KEY" }
budget = "agents"
include = ["stripe-payments", "stripe-refunds"]
"""


def client_at(url, key):
    stripe.enable_telemetry = False
    return stripe.StripeClient(key, base_addresses={"api": url}).v1


@pytest.fixture(scope="module")
def localstripe():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", LOCALSTRIPE], **pipes) as server:
        yield f"http://127.0.0.1:{int(server.stdout.readline())}"


class Account:
    """An empty one, behind a wire that can lose answers."""

    def __init__(self, url):
        self.url, self.books = url, client_at(url, SECRET)
        self.wire, self.answers_to_lose = Server(self._relay), []
        http().delete(f"{url}/_config/data")

    def _relay(self, it):
        headers = dict(it.headers)
        answer = http().request(it.method, self.url + it.target, content=it.body, headers=headers)
        if str(it) in self.answers_to_lose:
            return self.answers_to_lose.remove(str(it))
        return answer.status_code, answer.json()

    def bill(self, cents, number="4242424242424242", **more):
        card = {"number": number, "exp_month": 12, "exp_year": 2099, "cvc": "123"}
        method = self.books.payment_methods.create({"type": "card", "card": card}).id
        bill = {"amount": cents, "currency": "usd", "payment_method": method, "confirm": True}
        return bill | more

    def charged(self):
        charges = self.books.charges.list().auto_paging_iter()
        return [it.amount - it.amount_refunded for it in charges if it.paid]


@pytest.fixture
def account(localstripe):
    with (account := Account(localstripe)).wire.running():
        yield account


@pytest.fixture
def gateway(start_gateway, account):
    config = STRIPE.replace("https://api.stripe.com", account.wire.url)
    return start_gateway(config, env={"STRIPE_SECRET_KEY": SECRET})


@pytest.fixture
def agent(gateway):
    return client_at(f"{gateway.url}/stripe", "not a key")


def test_a_payment_is_made_once_within_the_budget(gateway, agent, account):
    bill = account.bill(4200, metadata={"order": "812"})
    intent = agent.payment_intents.create(bill)
    with pytest.raises(stripe.StripeError, match="The earlier order stands"):
        agent.payment_intents.create(bill)
    with pytest.raises(stripe.StripeError, match="This call ordered nothing") as over:
        agent.payment_intents.create(account.bill(46000))
    with pytest.raises(stripe.PermissionError, match="no recipe guards it"):
        agent.payment_intents.update(intent.id, {"amount": 99000})
    with pytest.raises(stripe.InvalidRequestError, match="Stripe-Account"):
        agent.payment_intents.create(account.bill(1), {"stripe_account": "acct_2"})
    with pytest.raises(stripe.InvalidRequestError, match="Unexpected colour"):
        agent.payment_intents.create(account.bill(1, colour="red"))

    assert (intent.status, intent.metadata["order"]) == ("succeeded", "812")
    assert over.value.code == "over_budget"
    assert agent.payment_intents.retrieve(intent.id).amount == 4200
    assert account.charged() == [settled(gateway)["spent"]] == [4200]


def test_an_intent_that_no_hold_covers_cannot_be_confirmed_or_captured(agent, account):
    waiting = account.books.payment_intents.create(account.bill(90000, confirm=False))
    reserved = account.books.payment_intents.create(account.bill(90000, capture_method="manual"))
    with pytest.raises(stripe.PermissionError, match="no recipe guards it"):
        agent.payment_intents.confirm(waiting.id)
    with pytest.raises(stripe.PermissionError, match="no recipe guards it"):
        agent.payment_intents.capture(reserved.id)
    assert account.wire.requests == []


def test_the_lines_that_the_recipe_offers_allow_a_payment_in_steps(start_gateway, account):
    recipe = (ROOT / "gateway/recipes/stripe-payments.toml").read_text()
    lines = "".join(re.findall(r"^#   (.*\n)", recipe, re.M))
    config = STRIPE.replace("https://api.stripe.com", account.wire.url) + f"pass = [{lines}]"
    gateway = start_gateway(config, env={"STRIPE_SECRET_KEY": SECRET})
    agent = client_at(f"{gateway.url}/stripe", "not a key")

    id = agent.payment_intents.create(account.bill(700, confirm=False, capture_method="manual")).id
    agent.payment_intents.confirm(id)
    with pytest.raises(stripe.PermissionError, match="no recipe guards it"):
        agent.payment_intents.capture(id, {"metadata": {"holdback_key": ""}})
    assert agent.payment_intents.capture(id).status == "succeeded"
    assert account.charged() == [settled(gateway)["spent"]] == [700]


def test_a_payment_whose_answer_is_lost_is_found_on_a_later_page(gateway, agent, account):
    for _ in range(100):
        account.books.payment_intents.create({"amount": 1, "currency": "usd"})
    agent.payment_intents.create(account.bill(100))
    account.answers_to_lose.append("POST /v1/payment_intents")

    assert agent.payment_intents.create(account.bill(4200)).amount == 4200
    assert account.charged() == [100, 4200]
    assert settled(gateway)["spent"] == 4300


def test_a_declined_payment_is_cancelled_so_that_it_cannot_be_confirmed(gateway, agent, account):
    agent.payment_intents.create(account.bill(100))
    with pytest.raises(stripe.CardError, match="declined"):
        agent.payment_intents.create(account.bill(4200, "4000000000000341"))

    assert settled(gateway)["spent"] == 100
    assert [it.status for it in account.books.payment_intents.list()] == ["succeeded", "canceled"]


def test_the_agents_refund_or_cancel_is_credited_once_it_is_read_back(gateway, agent, account):
    paid = agent.payment_intents.create(account.bill(4200))
    reserved = agent.payment_intents.create(account.bill(700, capture_method="manual"))
    assert gateway.budget("agents")["available"] == 45100

    assert agent.refunds.create({"payment_intent": paid.id}).amount == 4200
    assert agent.payment_intents.cancel(reserved.id).status == "canceled"
    until(lambda: gateway.budget("agents")["available"] == 50000, "both credits")
    assert len(account.books.refunds.list()) == 1


def test_a_refund_to_a_customer_is_money_spent_and_is_made_once(gateway, agent, account):
    first, second, large = (
        account.books.payment_intents.create(account.bill(it)).id for it in (900, 3000, 80000)
    )
    agent.refunds.create({"payment_intent": first})
    account.answers_to_lose.append("POST /v1/refunds")
    assert agent.refunds.create({"payment_intent": second, "amount": 1000}).amount == 1000
    with pytest.raises(stripe.StripeError, match="This call ordered nothing"):
        agent.refunds.create({"payment_intent": large})

    assert account.charged() == [0, 2000, 80000]
    assert settled(gateway)["spent"] == 1900


def test_stripe_counts_the_ariary_in_whole_units(start_gateway, account):
    config = STRIPE.replace("https://api.stripe.com", account.wire.url)
    config = config.replace("500.00 USD", "9000.00 MGA")
    gateway = start_gateway(config, env={"STRIPE_SECRET_KEY": SECRET})
    agent = client_at(f"{gateway.url}/stripe", "not a key")

    paid = agent.payment_intents.create(account.bill(5000, currency="mga"))
    agent.refunds.create({"payment_intent": paid.id, "amount": 1000})
    with pytest.raises(stripe.StripeError, match="This call ordered nothing"):
        agent.payment_intents.create(account.bill(4000, currency="mga"))
    assert settled(gateway)["spent"] == 600_000


class Merchant(Server):
    """It wants the headers that UCP requires, and replays a key only for the very same bytes."""

    def __init__(self):
        super().__init__(self._answer)
        self.checkouts, self.by_key, self.completed, self.answers_to_lose = {}, {}, [], 0

    def _answer(self, request):
        if not (request.headers["UCP-Agent"] and request.headers["Request-Id"]):
            return 400, {"code": "missing_header"}
        match request.method, request.path.split("/")[2:]:
            case "POST", []:
                totals = [{"type": "subtotal", "amount": 1}, {"type": "total"} | request.args]
                id = f"chk_{len(self.checkouts)}"
                checkout = {"id": id, "status": "ready_for_complete", "currency": "USD"}
                return 201, self.checkouts.setdefault(id, checkout | {"totals": totals})
            case "GET", [id]:
                return 200, self.checkouts[id]
            case "POST", [id, "complete"]:
                answer = self._complete(self.checkouts[id], request)
                is_lost, self.answers_to_lose = (
                    self.answers_to_lose,
                    max(0, self.answers_to_lose - 1),
                )
                return None if is_lost else answer
            case "PUT", [id]:
                self.checkouts[id]["totals"][1] |= request.args
                return 200, self.checkouts[id]
        return 404, {"code": "not_found"}

    def _complete(self, checkout, request):
        key = request.headers["Idempotency-Key"]
        if key in self.by_key:
            return (200, checkout) if self.by_key[key] == request.body else (409, {})
        self.by_key[key] = request.body
        if not request.args["payment"]:
            return 200, checkout | {"status": "incomplete"}
        if request.args["payment"] == {"needs": "3ds"}:
            return 200, checkout | {"status": "requires_escalation", "continue_url": self.url}
        self.completed.append(checkout["id"])
        checkout |= {"status": "completed", "order": {"id": "ord_1"}}
        return 200, checkout


class Platform:
    """An agent, with a gateway between it and the merchant."""

    def __init__(self, merchant, start_gateway):
        self.merchant = merchant
        self.gateway = start_gateway(f"""
            budgets.agents = {{ limit = "500.00 USD", approval_over = "200.00 USD" }}
            [upstreams.ucp]
            http = "{merchant.url}"
            headers = {{ UCP-Agent = 'profile="https://buyer.example/profile"' }}
            budget = "agents"
            include = ["ucp-checkout"]
        """)

    def send(self, path, method="POST", **body):
        url = f"/ucp/checkout-sessions{path}"
        return self.gateway.request(method, url, json=body, headers={"Request-Id": "r"})

    def checkout(self, cents):
        return self.send("", amount=cents).json()["id"]


@pytest.fixture
def ucp(start_gateway):
    with (merchant := Merchant()).running():
        yield Platform(merchant, start_gateway)


def test_a_ucp_checkout_is_held_at_its_total_and_completed_once(ucp):
    dear, cheap = ucp.checkout(50001), ucp.checkout(12345)
    assert code(ucp.send(f"/{dear}/complete", payment={"card": 1})) == "over_budget"
    assert ucp.send(f"/{cheap}/complete", payment={}).json()["status"] == "incomplete"
    assert ucp.gateway.budget("agents")["available"] == 50000

    # With no search, the hold is escalated while the second repeat waits its turn.
    ucp.merchant.answers_to_lose = 2
    answer = ucp.send(f"/{cheap}/complete", signals={"z": 1.0, "a": 2}, payment={"card": 1})
    assert answer.json().get("order") == {"id": "ord_1"}, answer.text
    assert (ucp.merchant.completed, settled(ucp.gateway)["spent"]) == ([cheap], 12345)


def test_a_ucp_checkout_that_its_buyer_may_yet_finish_stays_held(ucp):
    answer = ucp.send(f"/{ucp.checkout(12345)}/complete", payment={"needs": "3ds"})

    assert answer.json()["continue_url"] == ucp.merchant.url
    assert ucp.gateway.budget("agents")["held"] == 12345


def test_a_ucp_checkout_that_has_grown_is_not_sent_on_its_old_approval(ucp):
    id, gateway = ucp.checkout(25000), ucp.gateway
    with pytest.raises(httpx.ReadTimeout):
        url, payment = f"/ucp/checkout-sessions/{id}/complete", {"payment": {"card": 1}}
        gateway.request("POST", url, json=payment, headers={"Request-Id": "r"}, timeout=2)
    [hold] = until(gateway.holds)
    gate = holdback.sync.Gate(gateway.store, delegator=DELEGATOR)
    gate.get(hold["id"]).approve(by="ann", signer=holdback.SigningKey.load(gateway.oversight_key))
    gate.close()

    checkout = ucp.merchant.checkouts.pop(id)
    assert code(ucp.send(f"/{id}/complete", **payment)) == "invalid"
    assert gateway.budget("agents")["held"] == 25000

    ucp.merchant.checkouts[id] = checkout
    ucp.send(f"/{id}", "PUT", amount=900_000)
    assert code(ucp.send(f"/{id}/complete", **payment)) == "over_budget"
    assert (ucp.merchant.completed, gateway.budget("agents")["available"]) == ([], 50000)
