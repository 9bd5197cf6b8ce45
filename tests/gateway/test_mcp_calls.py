"""A guarded call: its key, its repeats, a client that leaves, and its undo."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from gateways import http, until
from mcp_support import (
    DESK,
    NEW,
    OLD,
    SLOW,
    Wire,
    await_money,
    config,
    content,
    hang_up,
    messages,
    open_shop,
    refusal,
)

REVISIONS = pytest.mark.parametrize("revision", [OLD, NEW])


@pytest.fixture
def guard(start_gateway):
    def start(*tools, kind="python", back="http", **more):
        shop = open_shop(kind)
        gateway = start_gateway(config(shop.source(back), *tools, **more))
        return shop, gateway, gateway.url + "/shop"

    return start


def test_the_agents_key_is_replaced_and_replays_the_first_result(guard):
    shop, gateway, url = guard()
    first = Wire(url, OLD).call("place_order", DESK | {"reference": "mine"})
    assert shop.orders[0]["reference"] not in ("", "mine")

    agent = Wire(gateway.restart().url + "/shop", NEW)
    replay = agent.call("place_order", DESK | {"reference": "mine"})
    assert replay["result"] == first["result"] | {"resultType": "complete"}
    other = agent.call("place_order", SLOW | {"reference": "mine"})
    assert refusal(other)["reason"] == "key_reused"
    assert len(shop.orders) == 1


def test_a_second_order_needs_the_token_which_the_server_never_sees(guard):
    shop, gateway, url = guard()
    agent = Wire(url)
    first = agent.call("place_order", DESK | {"holdback_again": ""})
    repeat = agent.call("place_order", DESK | {"holdback_again": None})
    token, words = refusal(repeat)["token"], repeat["result"]["content"][0]["text"]
    assert content(first)["id"] in words
    assert f'holdback_again set to "{token}"' in words

    assert content(agent.call("place_order", DESK | {"holdback_again": token})) == shop.orders[1]
    assert refusal(agent.call("place_order", DESK | {"holdback_again": token}))
    received = [set(it["arguments"]) for it in shop.entries("received")]
    assert received == [{"item", "total", "reference"}] * 2
    await_money(gateway, spent=6000)


@REVISIONS
@pytest.mark.parametrize(
    ("back", "has_streamed"), [("http", False), ("http", True), ("stdio", False)]
)
def test_a_client_that_leaves_does_not_cut_the_call(guard, revision, back, has_streamed):
    shop, gateway, url = guard(back=back, kind="python" if has_streamed else "2026")
    agent = Wire(url, revision)
    call = agent.order(SLOW)
    call["params"].setdefault("_meta", {})["progressToken"] = "p"
    connection = agent.begin(call)
    order = shop.await_order()
    if has_streamed:
        assert connection.recv(1)
    hang_up(connection)
    if "Mcp-Session-Id" in agent.headers:
        assert http().delete(url, headers=agent.headers).status_code == 200
        assert agent.post(agent.message("ping")).status_code == 404

    shop.go()
    until(lambda: shop.entries("finished"), "the handler to finish")
    assert content(Wire(url, revision).call("place_order", SLOW)) == order
    assert shop.orders == [order]
    await_money(gateway, spent=3000)


def test_a_cancel_does_not_cut_the_call_and_is_not_answered(guard):
    shop, _, url = guard()
    agent = Wire(url, OLD)
    call = agent.order(SLOW)
    with ThreadPoolExecutor() as pool:
        cancelled = pool.submit(agent.post, call)
        order = shop.await_order()
        agent.notify("notifications/cancelled", requestId=call["id"])
        shop.go()
        assert list(messages(cancelled.result())) == []
    assert shop.entries("finished") == [order["id"]]
    assert content(agent.call("place_order", SLOW)) == order


def test_another_request_with_the_same_id_cannot_answer_for_the_call(guard):
    shop, gateway, url = guard(kind="2025")
    agent = Wire(url, OLD)
    call = agent.order(SLOW)
    with ThreadPoolExecutor() as pool:
        placed = pool.submit(agent.exchange, call)
        order = shop.await_order()
        other = agent.order({"reference": "none"}, "find_orders") | {"id": call["id"]}
        assert content(agent.exchange(other)) == {"orders": []}
        shop.go()
        assert content(placed.result()) == order
    await_money(gateway, spent=3000)


def test_clients_that_share_a_process_keep_their_own_ids_and_progress(start_gateway):
    shop = open_shop()
    url = start_gateway(f'[upstreams.shop]\n{shop.source("stdio")}\npass = ["*"]').url + "/shop"

    def order(total):
        agent = Wire(url)
        call = agent.order(SLOW | {"total": total})
        call["params"]["_meta"]["progressToken"] = "mine"
        *told, response = messages(agent.post(call))
        assert [it["params"]["progressToken"] for it in told] == ["mine"] * 2
        return response["id"], content(response)["total"]

    with ThreadPoolExecutor() as pool:
        results = pool.map(order, ["1", "2"])
        until(lambda: len(shop.orders) == 2, "both orders")
        shop.go()
        assert list(results) == [(1, "1"), (1, "2")]

    agent = Wire(url)
    listen = agent.message("subscriptions/listen", notifications={"toolsListChanged": True})
    with http().stream("POST", url, json=listen, headers=agent.headers_for(listen)) as stream:
        first = next(it for it in stream.iter_lines() if it.startswith("data:"))
    meta = json.loads(first.removeprefix("data:"))["params"]["_meta"]
    assert meta["io.modelcontextprotocol/subscriptionId"] == listen["id"]


def test_the_gateway_resumes_a_stream_that_the_server_closes(guard):
    shop, gateway, url = guard("order_and_hang_up", kind="2025")
    assert [content(Wire(url, OLD).call("order_and_hang_up", DESK))] == shop.orders
    await_money(gateway, spent=3000)


def test_a_lost_session_is_the_agents_to_renew_and_the_gateway_renews_its_own(guard):
    shop, gateway, url = guard(kind="2025")
    agent = Wire(url, OLD)
    until(lambda: gateway.logged("listed the tools"))
    http().get(shop.url.replace("/mcp", "/forget-sessions"))
    assert agent.post(agent.order(DESK)).status_code == 404
    await_money(gateway)

    agent = Wire(url, OLD)
    agent.call("cancel_order", {"id": content(agent.call("place_order", DESK))["id"]})
    await_money(gateway)
    assert shop.statuses == ["cancelled"]


@REVISIONS
def test_an_error_after_the_order_is_undone(guard, revision):
    shop, gateway, url = guard()
    agent = Wire(url, revision)
    agent.call("place_order", DESK)
    failed = agent.call("place_order", {"item": "broken", "total": "5.00"})
    own, note = failed["result"]["content"]
    assert "Error executing tool" in own["text"]
    assert "do not order it in any other way" in note["text"]
    await_money(gateway, spent=3000)
    assert shop.statuses == ["placed", "cancelled"]


def test_a_refusal_by_the_server_frees_the_money(guard):
    _, gateway, url = guard()
    response = Wire(url).call("place_order", {"item": "sold out", "total": "5.00"})
    assert response["result"]["structuredContent"] == {"status": "out_of_stock"}
    await_money(gateway)


def test_a_server_that_dies_after_ordering_gives_the_order_that_is_found(guard):
    shop, gateway, url = guard(back="stdio", kind="2026")
    agent = Wire(url)
    agent.call("place_order", DESK)  # The search is believed only once it has found an order.
    response = agent.call("place_order", {"item": "fatal", "total": "5.00"})
    assert response["result"]["structuredContent"] == content(response) == shop.orders[1]
    await_money(gateway, spent=3500)


@pytest.mark.parametrize("source", ['mcp = "http://127.0.0.1:1/mcp"', 'command = ["./missing"]'])
def test_a_server_that_is_not_there_holds_nothing(start_gateway, source):
    gateway = start_gateway(config(source, recipe='timeout = "1s"'))
    agent = Wire(gateway.url + "/shop")
    assert refusal(agent.call("place_order", DESK))["ordered"] == "no"
    assert "no answer from the server" in agent.ask("tools/list")["error"]["message"]
    await_money(gateway)


def test_the_rounds_of_a_call_share_a_hold_and_none_can_be_made_twice(guard):
    shop, gateway, url = guard("order_to_measure")
    agent = Wire(url)
    result, rounds = agent.call("order_to_measure", DESK)["result"], []
    for answer in ({"colour": "red"}, {"size": "big"}):
        await_money(gateway, held=3000)
        (question,) = result["inputRequests"]
        responses = {question: {"action": "accept", "content": answer}}
        rounds.append({"requestState": result["requestState"], "inputResponses": responses})
        result = agent.call("order_to_measure", DESK, **rounds[-1])["result"]
    assert content(result)["item"] == "big red desk"
    for again in rounds:
        assert refusal(agent.call("order_to_measure", DESK, **again))
    assert len(shop.orders) == len(gateway.holds()) == 1


@pytest.mark.parametrize("is_seen", [False, True])
def test_an_order_that_no_client_has_heard_of_is_undone(guard, is_seen):
    shop, gateway, url = guard(recipe='repeat_within = "1s"\nuncollected = "undo"')
    agent = Wire(url)
    connection = agent.begin(agent.order(SLOW))
    shop.await_order()
    hang_up(connection)
    listed = (
        agent.call("list_orders", {}) if is_seen else agent.call("find_orders", {"reference": "x"})
    )
    assert len(content(listed)["orders"]) == is_seen
    shop.go()
    await_money(gateway, spent=3000 * is_seen)
    assert shop.statuses == ["placed" if is_seen else "cancelled"]


@REVISIONS
def test_the_agents_own_undo_credits_the_budget_and_is_for_known_orders_only(guard, revision):
    shop, gateway, url = guard()
    agent = Wire(url, revision)
    ours = content(agent.call("place_order", DESK))
    await_money(gateway, spent=3000)
    theirs = content(Wire(shop.url).call("place_order", DESK))

    assert refusal(agent.call("cancel_order", {"id": theirs["id"]}))["reason"] == "no_recipe"
    assert content(agent.call("cancel_order", {"id": ours["id"]}))["status"] == "cancelled"
    await_money(gateway)
    assert shop.entries("cancel") == [ours["id"]]


def test_observing_changes_nothing_and_records_what_would_have_been_done(guard):
    shop, gateway, url = guard(top='mode = "observe"')
    agent, direct = Wire(url), Wire(shop.url)
    assert agent.ask("tools/list") == direct.ask("tools/list")
    calls = [agent.order(DESK | {"reference": "mine"}), *(agent.order(DESK) for _ in "12")]
    for call in calls:
        agent.exchange(call)
    assert shop.entries("received") == [it["params"] for it in calls]
    agent.call("wire_money", {"total": "9999"})
    assert len(shop.orders) == 4
    assert gateway.holds() == []

    batch = json.dumps([agent.message("tools/list")])
    relayed, straight = (
        http().post(it, content=batch, headers=agent.headers) for it in (url, shop.url)
    )
    assert (relayed.status_code, relayed.text) == (straight.status_code, straight.text)
    records = gateway.rows(
        "SELECT tool, would, reason FROM holdback_observations ORDER BY recency DESC"
    )
    assert [tuple(it.values()) for it in records] == [
        ("place_order", "send", None),
        ("place_order", "refuse", "repeat"),
        ("place_order", "refuse", "repeat"),
        ("wire_money", "refuse", "no_recipe"),
    ]
