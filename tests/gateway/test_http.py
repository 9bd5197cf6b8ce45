"""A plain HTTP API through the gateway. What was ordered is read from the shop's own books."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from agent import CHAIRS, code, order, order_and_leave, prove_find, settled
from gateways import until
from shop import Pause


def test_an_order_is_held_before_it_leaves_and_paid_at_its_price(start_gateway, shop, store):
    gateway = start_gateway(shop.config(), store=store)
    shop.fail("POST /orders", pause := Pause())
    with ThreadPoolExecutor() as pool:
        ordering = pool.submit(order, gateway)
        pause.reached.wait()
        held = gateway.budget("agents")["held"]
        pause.resume.set()
    response = ordering.result()

    assert held == 12050
    assert (response.status_code, response.json()) == (201, shop.orders[0])
    assert response.headers["Shop-Request"] == "1"
    assert response.headers["Holdback-Delegation"] == gateway.holds()[0]["id"]
    assert settled(gateway)["spent"] == shop.owed() == 12050


def test_the_upstream_gets_the_call_as_written_but_for_the_key(start_gateway, shop):
    gateway = start_gateway(shop.config())
    body = '{"z":1.50,"reference":"mine","total":19.99,"big":123456789012345678901234567890}'
    headers = {"Content-Type": "application/json"}
    gateway.request("POST", "/shop/orders", content=body, headers=headers)

    [sent] = shop.requests
    assert sent.args["reference"] != "mine"
    assert sent.body.decode() == body.replace("mine", sent.args["reference"])
    assert settled(gateway)["spent"] == 1999


def test_a_form_gets_the_key_in_a_nested_field_and_in_a_header(start_gateway, shop):
    config = shop.config('key_header = "Idempotency-Key"', 'encoding = "form"')
    gateway = start_gateway(config.replace('key = "reference"', 'key = "meta.reference"'))
    form = {"total": "7.25", "items[0][name]": "a&b=c", "tags[]": "x", "meta[reference]": "mine"}
    headers = {"Idempotency-Key": "agents-own"}
    first = gateway.request("POST", "/shop/orders", data=form, headers=headers)
    again = gateway.request("POST", "/shop/orders", data=form, headers=headers)

    [sent] = shop.got("POST /orders")
    key = sent.headers["Idempotency-Key"]
    assert key not in ("mine", "agents-own")
    assert sent.args == form | {"meta[reference]": key}
    assert (again.status_code, again.json()) == (201, first.json())
    assert again.headers["Holdback-Replayed"] == "true"


def test_a_call_over_budget_is_refused_in_words(start_gateway, shop):
    gateway = start_gateway(shop.config())
    response = order(gateway, {"item": "piano", "total": "500.01"})

    assert (response.status_code, code(response)) == (402, "over_budget")
    assert "This call ordered nothing" in response.json()["error"]["message"]
    assert shop.requests == []


def test_calls_at_once_do_not_pass_the_budget(start_gateway, shop, store):
    gateway = start_gateway(shop.config(), store=store)
    with ThreadPoolExecutor(20) as pool:
        answers = list(pool.map(lambda n: order(gateway, {"item": n, "total": 60}), range(20)))

    assert sorted(it.status_code for it in answers) == [201] * 8 + [402] * 12
    assert settled(gateway)["spent"] == shop.owed() == 48000


def test_the_same_call_orders_again_only_with_the_token(start_gateway, shop):
    gateway = start_gateway(shop.config())
    order(gateway)
    repeat = order(gateway, dict(reversed(CHAIRS.items())))
    assert (code(repeat), len(shop.orders)) == ("repeat", 1)

    assert "with the header Holdback-Again set to" in repeat.json()["error"]["message"]
    stranger = gateway.request("POST", "/shop/orders/order-9/cancel")
    assert "only to undo the whole of an order that it placed" in stranger.text

    again = {"Holdback-Again": repeat.json()["error"]["holdback"]["token"]}
    assert order(gateway, headers=again).json()["id"] == "order-2"
    order(gateway, headers=again)
    assert len(shop.orders) == 2
    assert "Holdback-Again" not in shop.requests[-1].headers


def test_the_agents_key_replays_after_a_restart_and_takes_no_other_call(start_gateway, shop, store):
    gateway = start_gateway(shop.config(), store=store)
    first = order(gateway, CHAIRS | {"reference": "req-812"})
    gateway.restart()

    assert order(gateway, CHAIRS | {"reference": "req-812"}).json() == first.json()
    assert code(order(gateway, {"total": 1, "reference": "req-812"})) == "key_reused"
    assert len(shop.orders) == 1


def test_a_lost_answer_is_found_and_given_to_the_agent(start_gateway, shop):
    gateway = start_gateway(shop.config())
    prove_find(gateway)
    shop.fail("POST /orders", "lose answer")

    assert order(gateway).json() == shop.orders[1]
    assert len(shop.orders) == 2
    assert settled(gateway)["spent"] == shop.owed()


def test_an_agent_that_times_out_and_calls_again_gets_its_one_order(start_gateway, shop):
    gateway = start_gateway(shop.config())
    order_and_leave(gateway, shop)

    response = order(gateway)
    assert (response.status_code, [response.json()]) == (201, shop.orders)


def test_a_lost_request_frees_its_money_once_the_lease_has_run_out(start_gateway, shop):
    gateway = start_gateway(shop.config('lease = "300ms"'))
    prove_find(gateway)
    shop.fail("POST /orders", "lose request")
    order(gateway)

    assert settled(gateway)["spent"] == shop.owed()
    assert gateway.holds()[1]["released"] == 12050


@pytest.mark.parametrize("answer", [(200, {"results": []}), (200, {"orders": None}), (404, {})])
def test_a_search_that_fails_is_not_an_empty_one(start_gateway, shop, answer):
    gateway = start_gateway(shop.config('lease = "1ms"'))
    prove_find(gateway)
    # The first two searches prove `find`, and the third is the one for the lost call.
    shop.fail("GET /orders", None, None, answer)
    shop.fail("POST /orders", "lose answer")
    order(gateway)

    assert settled(gateway)["spent"] == shop.owed() == 12150
    assert [it["released"] for it in gateway.holds()] == [0, 0]


def test_a_refusal_by_the_shop_frees_the_money_at_once(start_gateway, shop):
    gateway = start_gateway(shop.config("refused_statuses = [422]"))
    assert order(gateway, {"item": "unobtainium", "total": 9}).json() == {"status": "out_of_stock"}
    shop.fail("POST /orders", (422, {"error": "no address"}))
    response = order(gateway)

    assert (response.status_code, response.json()) == (422, {"error": "no address"})
    assert [it["reason"] for it in gateway.holds()] == ["never_started"] * 2
    assert order(gateway).status_code == 201


def test_an_order_that_nobody_collects_is_undone_and_read_back(start_gateway, shop):
    gateway = start_gateway(shop.config('repeat_within = "200ms"\nuncollected = "undo"'))
    order_and_leave(gateway, shop)

    assert settled(gateway)["spent"] == shop.owed() == 0
    assert [str(it) for it in shop.requests[-2:]] == [
        "POST /orders/order-1/cancel",
        "GET /orders/order-1",
    ]


def test_the_agents_own_undo_is_credited_and_only_for_a_known_order(start_gateway, shop):
    gateway = start_gateway(shop.config())
    order(gateway)
    shop.orders.append({"id": "someone-elses", "status": "placed", "total": 0})

    assert gateway.request("POST", "/shop/orders/order-1/cancel").json()["status"] == "cancelled"
    until(lambda: gateway.budget("agents")["available"] == 50000, "the credit")
    assert code(gateway.request("POST", "/shop/orders/someone-elses/cancel")) == "no_recipe"
    assert len(shop.got("POST /orders/order-1/cancel")) == 1


def test_what_is_not_guarded_is_relayed_as_it_came(start_gateway, shop):
    gateway = start_gateway(shop.config())
    body = b'{"a": 1, "a": 2, \xff'
    headers = {"Content-Type": "text/odd", "X-Trace": "7", "Cookie": "a=b"}
    quote = gateway.request("POST", "/shop/quotes?x=1&x=%32", content=body, headers=headers)
    missing = gateway.request("GET", "/shop/nothing")

    sent = shop.requests[0]
    assert (sent.target, sent.body, sent.headers["X-Trace"]) == ("/quotes?x=1&x=%32", body, "7")
    assert "Cookie" not in sent.headers and "Set-Cookie" not in quote.headers
    assert (missing.status_code, missing.json()) == (404, {"error": "no such thing"})
    assert gateway.holds() == []


def test_observing_refuses_and_changes_nothing(start_gateway, shop):
    gateway = start_gateway(shop.config(top='mode = "observe"\n'))
    bodies = [json.dumps({"total": it, "reference": it}, indent=1) for it in (900, 90, 90)]
    for body in bodies:
        headers = {"Content-Type": "application/json"}
        gateway.request("POST", "/shop/orders", content=body, headers=headers)
    gateway.request("DELETE", "/shop/orders/order-1")

    assert [it.body.decode() for it in shop.requests] == [*bodies, ""]
    assert gateway.holds() == []
    seen = gateway.rows(
        "SELECT tool, would, reason FROM holdback_observations ORDER BY recency DESC"
    )
    assert [tuple(it.values()) for it in seen] == [
        ("POST /orders", "refuse", "over_budget"),
        ("POST /orders", "send", None),
        ("POST /orders", "replay", None),
        ("DELETE /orders/{id}", "refuse", "no_recipe"),
    ]


def test_budgets_have_parents_caps_and_an_upstream(start_gateway, shop):
    gateway = start_gateway(
        shop.config().replace('limit = "500.00 USD"', 'limit = "500.00 USD"\nparent = "company"')
        + """
        [budgets.company]
        limit = "300.00 USD"
        period = "month+02:00"
        [budgets.shop]
        limit = "9000.00 USD"
        per_call = "200.00 USD"
        upstream = "shop"
        """
    )
    totals = [order(gateway, {"total": it}).status_code for it in (201, 200, 101, 100)]

    assert totals == [402, 201, 402, 201]
    assert [gateway.budget(it)["spent"] for it in ("agents", "company", "shop")] == [30000] * 3

    gateway.config = gateway.config.replace('parent = "company"', "")
    assert order(gateway.restart(), {"total": 150}).status_code == 201


def test_two_processes_share_one_file_and_one_key(start_gateway, shop):
    gateways = [start_gateway(shop.config()) for _ in range(2)]
    calls = [(it, {"item": n, "total": 60}) for n in range(12) for it in gateways]
    with ThreadPoolExecutor(24) as pool:
        list(pool.map(lambda call: order(*call), calls))

    assert len({it["item"] for it in shop.orders}) == len(shop.orders) == 8
    assert sum("made the oversight key" in it.log for it in gateways) == 1


def test_what_is_about_one_connection_stops_at_the_gateway(start_gateway, shop):
    hop = {"Connection": "close, X-Hop", "X-Hop": "1", "TE": "trailers", "Keep-Alive": "5"}
    order(start_gateway(shop.config()), headers=hop | {"Accept-Encoding": "gzip", "X-End": "1"})
    seen = shop.requests[0].headers
    assert [it for it in hop if it in seen] == []
    assert (seen["Accept-Encoding"], seen["X-End"]) == ("identity", "1")


def test_an_undo_for_another_amount_is_not_relayed(start_gateway, shop):
    step = """args = "{'amount': order.total}", repeatable = true"""
    gateway = start_gateway(shop.config().replace("repeatable = true", step))
    order(gateway)
    refused = gateway.request("POST", "/shop/orders/order-1/cancel", json={"amount": "9999.00"})
    assert (refused.status_code, shop.got("POST /orders/order-1/cancel")) == (403, [])


def test_the_agents_undo_and_its_repeat_have_one_key(start_gateway, shop):
    step = """args = "{'request_id': key}", repeatable = true"""
    gateway = start_gateway(shop.config().replace("repeatable = true", step))
    order(gateway)
    cancel = "POST /orders/order-1/cancel"
    shop.fail(cancel, (202, {"status": "pending"}))
    gateway.request("POST", "/shop/orders/order-1/cancel", json={"request_id": "mine"})
    until(lambda: len(shop.got(cancel)) >= 2, "the repeat")
    assert len({it.args["request_id"] for it in shop.got(cancel)}) == 1
