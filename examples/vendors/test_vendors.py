"""Both recipes, on their vendors' clients. What happened is read from the emulator, not the proxy.

The gate's clock is moved by hand, and its worker runs one pass at a time, so nothing waits.
"""

import contextlib
import os
import subprocess
import sys

import boto3
import httpx
import instances
import payments
import pytest
import pytest_asyncio
import stripe
from lossy_proxy import LossyProxy

import holdback
from holdback import Money
from holdback.testing import FakeClock

pytestmark = [pytest.mark.asyncio, pytest.mark.timeout(180)]

HOLD, NOTHING = Money("50.00 USD"), Money("0.00 USD")
OFFLINE = {
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "MOTO_EC2_ENABLE_INSTANCE_TYPE_VALIDATION": "true",
    "MOTO_EC2_LOAD_DEFAULT_AMIS": "false",
    "no_proxy": "127.0.0.1",
}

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
MOTO = """
import logging, sys
from moto.server import ThreadedMotoServer
logging.getLogger("werkzeug").setLevel(logging.ERROR)
server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
server.start()
print(server.get_host_and_port()[1], flush=True)
sys.stdin.read()
"""


class Stripe:
    program, reset = LOCALSTRIPE, ("DELETE", "/_config/data")
    order_call, undo_call = "POST /v1/payment_intents ", "POST /v1/refunds"
    lease, price = 600, Money("42.00 USD")

    def __init__(self, gate, url, proxy_url):
        self.books = payments.client_at(url, "sk_test_dummy").v1
        self.guarded = payments.guard_payments(gate, payments.client_at(proxy_url, "sk_test_dummy"))
        self.request = self.bill("4242424242424242")
        self.refused_request = self.bill("4000000000000341")

    def bill(self, number):
        card = {"number": number, "exp_month": 12, "exp_year": 2099, "cvc": "123"}
        method = self.books.payment_methods.create({"type": "card", "card": card})
        customer = self.books.customers.create()
        return {"cents": 4200, "customer": customer.id, "payment_method": method.id}

    def standing(self):
        charges = self.books.charges.list().auto_paging_iter()
        return [it.payment_intent for it in charges if it.paid and not it.refunded]

    def undone(self):
        return [refund.payment_intent for refund in self.books.refunds.list().auto_paging_iter()]


class Ec2:
    program, reset = MOTO, ("POST", "/moto-api/reset")
    order_call, undo_call = "Action=RunInstances", "Action=TerminateInstances"
    lease, price = 900, HOLD

    def __init__(self, gate, url, proxy_url):
        session = boto3.Session("testing", "testing", region_name="us-east-1")
        self.books = instances.client_at(url, session)
        self.guarded = instances.guard_launches(gate, instances.client_at(proxy_url, session))
        self.request = {"image": "ami-12345678", "type": "t3.micro"}
        self.refused_request = self.request | {"type": "t3.imaginary"}

    def standing(self):
        return self._instances("running")

    def undone(self):
        return self._instances("terminated")

    def _instances(self, state):
        pages = self.books.get_paginator("describe_instances").paginate()
        listed = pages.search("Reservations[].Instances[]")
        return [it["InstanceId"] for it in listed if it["State"]["Name"] == state]


class Buyer:
    def __init__(self, kind, port, proxy, store):
        self.proxy, self.clock = proxy, FakeClock()
        self.gate = holdback.Gate(
            store,
            delegator="https://buyer.example",
            oversight=holdback.SigningKey.generate(),
            clock=self.clock,
        )
        self.vendor = kind(self.gate, f"http://127.0.0.1:{port}", proxy.url)

    async def order(self, request=None, **terms):
        request = request or self.vendor.request
        return await self.vendor.guarded(request, hold=HOLD, budget="q4", **terms)

    async def prove_the_search(self):
        """Makes one ordinary order, without which no search is believed. Gives its reference."""
        assert (await self.order()).view.reason == "completed"
        (reference,) = self.vendor.standing()
        return reference

    async def work_for(self, seconds):
        """Runs the worker at each moment that something is due, until that much time has passed."""
        end = self.clock.now() + seconds * 1000
        while (due_at := await self.gate.run_due()) is not None and due_at <= end:
            self.clock.advance(max(0, due_at - self.clock.now()) / 1000)
        self.clock.advance((end - self.clock.now()) / 1000)

    async def assert_agrees_with_the_books(self, orders, held=NOTHING):
        budget = await self.gate.budget("q4")
        assert len(self.vendor.standing()) == orders
        assert budget.spent.minor_units == orders * self.vendor.price.minor_units
        assert budget.held == held


@pytest.fixture(scope="module")
def port_of():
    """Starts an emulator when it is first asked for."""
    ports = {}
    with pytest.MonkeyPatch.context() as patch, contextlib.ExitStack() as running:
        patch.setattr(stripe, "enable_telemetry", False)
        for name, value in OFFLINE.items():
            patch.setenv(name, value)

        def port_of(kind):
            if kind not in ports:
                pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
                emulator = subprocess.Popen([sys.executable, "-c", kind.program], **pipes)
                running.enter_context(emulator)
                running.callback(emulator.kill)
                ports[kind] = int(emulator.stdout.readline())
            return ports[kind]

        yield port_of


@pytest_asyncio.fixture(params=[Stripe, Ec2])
async def buyer(request, port_of, tmp_path):
    kind, port = request.param, port_of(request.param)
    method, path = kind.reset
    httpx.request(method, f"http://127.0.0.1:{port}{path}", timeout=None).raise_for_status()
    proxy = LossyProxy(port)
    with proxy.running():
        buyer = Buyer(kind, port, proxy, tmp_path / "holds.db")
        await buyer.gate.set_budget("q4", "1000.00 USD")
        yield buyer
        await buyer.gate.close()


def only(kind):
    return pytest.mark.parametrize("buyer", [kind], indirect=True)


async def outcome(order):
    view = await order.refresh()
    return view.reason, view.basis


async def escalation(order):
    return (await order.refresh()).detail["escalation"]


async def test_a_lost_answer_is_found_and_paid_for_once(buyer):
    first = await buyer.prove_the_search()
    buyer.proxy.lose_answer(buyer.vendor.order_call)
    order = await buyer.order(key="req-812")
    assert (order.view.task, order.held) == ("in_doubt", HOLD)
    assert (await buyer.order(key="req-812")).id == order.id  # The caller tries again.

    await buyer.work_for(60)
    assert await outcome(order) == ("completed", "observed")
    found = await order.result()
    assert set(buyer.vendor.standing()) == {first, found.get("id") or found["InstanceId"]}
    await buyer.assert_agrees_with_the_books(orders=2)


@pytest.mark.parametrize("lost", [None, "order_call", "undo_call"])
async def test_a_revoked_order_is_undone_once_whichever_answer_is_lost(buyer, lost):
    first = await buyer.prove_the_search()
    if lost:
        buyer.proxy.lose_answer(getattr(buyer.vendor, lost))
    order = await buyer.order(settle="manual")
    (second,) = set(buyer.vendor.standing()) - {first}

    await order.revoke()
    await buyer.work_for(3600)
    assert await outcome(order) == ("compensated", "observed")
    assert buyer.vendor.undone() == [second]
    assert buyer.proxy.delivered(buyer.vendor.undo_call) == 1
    await buyer.assert_agrees_with_the_books(orders=1)


async def test_a_call_that_never_arrived_is_freed_after_the_lease(buyer):
    await buyer.prove_the_search()
    buyer.proxy.lose_request(buyer.vendor.order_call)
    order = await buyer.order()

    await buyer.work_for(buyer.vendor.lease - 1)
    await buyer.assert_agrees_with_the_books(orders=1, held=HOLD)
    await buyer.work_for(2)
    assert await outcome(order) == ("no_compensation_required", "assumed")
    await buyer.assert_agrees_with_the_books(orders=1)


async def test_a_call_that_arrives_after_the_lease_is_still_undone(buyer):
    first = await buyer.prove_the_search()
    buyer.proxy.lose_request(buyer.vendor.order_call)
    order = await buyer.order()
    await buyer.work_for(buyer.vendor.lease + 1)
    assert (await order.refresh()).obligation == "closed"

    buyer.proxy.deliver_late()
    (late,) = set(buyer.vendor.standing()) - {first}
    await buyer.work_for(60)
    assert buyer.vendor.undone() == [late]
    await buyer.assert_agrees_with_the_books(orders=1)


async def test_a_search_that_was_never_proven_frees_nothing(buyer):
    buyer.proxy.lose_request(buyer.vendor.order_call)
    order = await buyer.order()
    await buyer.work_for(2 * buyer.vendor.lease)
    assert await escalation(order) == "find_unproven"
    await buyer.assert_agrees_with_the_books(orders=0, held=HOLD)


async def test_a_refusal_frees_the_hold_at_once(buyer):
    order = await buyer.order(buyer.vendor.refused_request)
    assert await outcome(order) == ("never_started", "observed")
    await buyer.assert_agrees_with_the_books(orders=0)


@only(Stripe)
async def test_a_decline_whose_answer_is_lost_is_not_paid_for(buyer):
    await buyer.prove_the_search()
    buyer.proxy.lose_answer(Stripe.order_call)
    order = await buyer.order(buyer.vendor.refused_request)
    await buyer.work_for(60)
    assert (await order.refresh()).obligation == "closed"
    await buyer.assert_agrees_with_the_books(orders=1)


@only(Stripe)
async def test_a_payment_that_awaits_its_cardholder_is_canceled(buyer):
    order = await buyer.order(buyer.vendor.bill("4000002500003155"))
    await buyer.assert_agrees_with_the_books(orders=0, held=HOLD)
    await order.revoke()
    await buyer.work_for(60)
    assert await outcome(order) == ("compensated", "observed")
    assert [it.status for it in buyer.vendor.books.payment_intents.list()] == ["canceled"]


@only(Stripe)
async def test_a_refund_that_never_arrived_keeps_the_hold_until_someone_makes_it(buyer):
    order = await buyer.order(settle="manual")
    buyer.proxy.lose_request(Stripe.undo_call)
    await order.revoke()
    await buyer.work_for(3600)
    assert (await escalation(order), order.held) == ("undo_unconfirmed", HOLD)
    assert buyer.vendor.undone() == []

    buyer.vendor.books.refunds.create({"payment_intent": (await order.result())["id"]})
    await buyer.work_for(3600)
    assert await outcome(order) == ("compensated", "observed")
    await buyer.assert_agrees_with_the_books(orders=0)


@only(Ec2)
async def test_a_termination_that_never_arrived_is_made_again(buyer):
    order = await buyer.order(settle="manual")
    buyer.proxy.lose_request(Ec2.undo_call)
    await order.revoke()
    await buyer.work_for(3600)
    assert await outcome(order) == ("compensated", "observed")
    await buyer.assert_agrees_with_the_books(orders=0)
