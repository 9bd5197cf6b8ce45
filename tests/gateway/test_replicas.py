"""Two replicas on PostgreSQL are killed at random, under agents that time out and call again.

Every claim is judged from the shop's own books. It ignores repeated keys, so any second send is a
second order.
"""

import contextlib
import json
import os
import random
import select
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from http.client import HTTPConnection

import httpx
from agent import order, order_and_leave, prove_find, settled
from gateways import until

PURCHASES = int(os.environ.get("GATEWAY_PURCHASES", 40))
KILLS = PURCHASES // 5
# About two thirds of what the agents want.
LIMIT = PURCHASES * 1100
FENCE = """
timeout = "2s"
confirm_within = "5s"
fence = { request = "POST /fences", args = "{'reference': key}", fenced = "result.closed" }
"""


def config_for(shop):
    """A whim is an order whose agent leaves before the answer, and never comes back."""
    config = shop.config(FENCE).replace("500.00", str(LIMIT // 100))
    recipe = config[config.index("[[") :].replace('"order"', '"whim"')
    whim = 'when = "args.is_whim"\nrepeat_within = "300ms"\nuncollected = "undo"\n'
    return config + 'when = "!args.is_whim"\n' + recipe + whim


def make_unreliable(shop, chance):
    answer = shop.answer

    def unreliably(request):
        time.sleep(chance.uniform(0, 0.1))
        is_order = str(request) == "POST /orders"
        if is_order and chance.random() < 0.08:
            return None
        answered = answer(request)
        is_whim = is_order and request.args["is_whim"]
        time.sleep(0.5 if is_whim else chance.uniform(0, 0.1))
        return None if is_order and chance.random() < 0.15 else answered

    shop.answer = unreliably


def order_on_a_whim(gateway, shop, args):
    with contextlib.closing(HTTPConnection("127.0.0.1", gateway.port)) as agent:
        headers = {"Content-Type": "application/json"}
        agent.request("POST", "/shop/orders", json.dumps(args), headers)
        while not any(it["item"] == args["item"] for it in shop.orders):
            if select.select([agent.sock], [], [], 0.02)[0]:
                return


def buy(replicas, shop, number, seed):
    """Whether the agent ends up believing that it has its order."""
    chance = random.Random(f"{seed} {number}")
    is_whim = number % 5 == 0
    args = {"item": number, "total": f"{chance.randrange(10, 30)}.00", "is_whim": is_whim}
    if number % 2:
        args["reference"] = f"purchase-{number}"
    patience = 0.15
    while True:
        try:
            if is_whim:
                order_on_a_whim(chance.choice(replicas), shop, args)
                return False
            answer = order(chance.choice(replicas), args, timeout=chance.uniform(1, 2) * patience)
            if answer.is_success or answer.status_code == 402:
                return answer.is_success
            if answer.json()["error"]["code"] == "repeat":
                return True
        except (httpx.TransportError, ConnectionError):
            patience = min(patience * 1.5, 5)
        time.sleep(0.1)


def assert_money_is_behind_every_order(gateway, shop):
    before = shop.standing()
    [used] = gateway.rows("SELECT SUM(held + spent + charged) AS sum FROM holdback_delegations")
    throughout = [it for it in before if it["status"] == "placed"]
    assert sum(Decimal(it["total"]) for it in throughout) * 100 <= used["sum"]


def test_replicas_that_are_killed_at_random(start_gateway, shop, postgres_url):
    seed = int(os.environ.get("GATEWAY_SEED", random.randrange(2**32)))
    print("GATEWAY_SEED =", seed)
    chance = random.Random(seed)
    replicas = [start_gateway(config_for(shop), store=postgres_url) for _ in range(2)]
    for is_whim in (False, True):
        prove_find(replicas[0], is_whim=is_whim)
    order_and_leave(replicas[1], shop, {"item": -5, "total": "9.00", "is_whim": True})
    make_unreliable(shop, chance)

    with ThreadPoolExecutor(12) as agents:
        buying = [agents.submit(buy, replicas, shop, it, seed) for it in range(PURCHASES)]
        for _ in range(KILLS):
            # By the orders and not by the clock, so that the kills are spread on any machine.
            due = len(shop.orders) + chance.randint(1, 3)
            until(lambda due=due: len(shop.orders) >= due or all(it.done() for it in buying))
            chance.choice(replicas).restart()
            assert_money_is_behind_every_order(replicas[0], shop)
        believed = {number for number, it in enumerate(buying) if it.result()}
    budget = settled(replicas[0])

    placed = Counter(it["item"] for it in shop.orders if it["item"] != "pencil")
    standing = {it["item"] for it in shop.standing()} - {"pencil"}
    assert set(placed.values()) == {1}
    assert believed <= standing
    assert all(it % 5 == 0 for it in standing - believed)
    assert shop.most_owed <= LIMIT
    assert (budget["spent"], budget["written_off"]) == (shop.owed(), 0)
    assert len(believed) > PURCHASES // 4
    assert -5 not in standing
