"""The server gets the call that was judged, or nothing."""

import gzip
import json
import tempfile
from pathlib import Path

import pytest
from gateways import Gateway, http, until
from mcp_support import DESK, NEW, OLD, Wire, config, content, open_shop, refusal

ORDER = '"name":"place_order","arguments":{"item":"desk","total":"9999"}'
READ = '"name":"list_orders","arguments":{}'


def call(params, envelope='"id":1,"method":"tools/call"'):
    return f'{{"jsonrpc":"2.0",{envelope},"params":{{{params}}}}}'


def order(arguments):
    return call(f'"name":"place_order","arguments":{{"item":"desk",{arguments}}}')


@pytest.fixture(scope="module")
def gateway():
    with tempfile.TemporaryDirectory() as directory:
        # Everything else passes, so that nothing is refused merely for want of a recipe.
        text = config(open_shop().source("http")).replace('"find_*"', '"*"')
        gateway = Gateway(text, Path(directory)).start()
        yield gateway
        gateway.kill()


@pytest.fixture
def post(gateway):
    shop, agent = open_shop(), Wire(gateway.url + "/shop", OLD)

    def post(body, headers=(), path="/shop", method="POST"):
        names = {name for name, _ in headers}
        headers = [*((k, v) for k, v in agent.headers.items() if k not in names), *headers]
        return gateway.request(method, path, content=body, headers=headers)

    yield post
    assert shop.entries("received") == []
    assert gateway.holds() == []


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (call(f"{READ},{ORDER}"), "given twice"),
        (call(f"{ORDER},{READ}"), "given twice"),
        (call(f'{READ},"n\\u0061me":"place_order"'), "given twice"),
        (call(f'{READ},"Name":"place_order"'), "must be spelled"),
        (call('"name":"place_order","ARGUMENTS":{}'), "must be spelled"),
        (call(f'{ORDER},"request_state":"x"'), "must be spelled"),
        (call(ORDER, '"id":1,"method":"ping","method":"tools/call"'), "given twice"),
        (call(ORDER, '"id":1,"method":"ping","Method":"tools/call"'), "must be spelled"),
        (call(ORDER, '"id":1,"result":{},"METHOD":"tools/call"'), "must be spelled"),
        (call(READ, f'"id":1,"method":"tools/call","param\u017f":{{{ORDER}}}'), "must be spelled"),
        (call(ORDER, '"id":1,"method":"Tools/Call"'), "must be spelled"),
        (call(ORDER, '"id":1,"method":["tools/call"]'), "is a string"),
        (call(ORDER, '"method":"tools/call"'), "needs an id"),
        (call(ORDER, '"id":null,"method":"tools/call"'), "needs an id"),
        (call('"name":["place_order"]'), "needs a name"),
        (call('"name":"place_order","arguments":"{}"'), "an object"),
        ('{"jsonrpc":"2.0","id":1,"method":"tools/call","params":["place_order"]}', "needs a name"),
        (f"[{call(ORDER)}]", "no batches"),
        (f"{call(READ)}\n{call(ORDER)}", "not JSON"),
        (call(ORDER).encode("utf-16"), "not JSON"),
        (call(ORDER).encode().replace(b"place_", b"place\xff_"), "not JSON"),
    ],
)
def test_a_message_that_could_be_read_in_two_ways_is_refused(post, body, words):
    response = post(body)
    assert response.status_code == 400
    assert words in response.json()["error"]["message"]


@pytest.mark.parametrize(
    "body",
    [
        order('"total":"1","total":"9999"'),
        order('"total":"1","Total":"9999"'),
        order('"total":"1","Reference":"mine"'),
        order('"total":"1","deep":[{"a":1,"A":2}]'),
        order('"total":"1","deep":' + "[" * 100 + "]" * 100),
        order('"total":"-1"'),
        order('"total":"lots"'),
        order('"colour":"red"'),
        call(ORDER.replace("place_order", "Place_Order")),
        call(ORDER.replace("place_order", "place_order ")),
    ],
)
def test_a_call_that_cannot_be_judged_is_refused(post, body):
    assert refusal(post(body).json())["reason"] == "invalid"


def test_an_escape_does_not_hide_a_call(post):
    body = call(ORDER.replace("_", "\\u005f"), '"id":1,"m\\u0065thod":"tools\\/call"')
    assert refusal(post(body).json())["reason"] == "over_budget"


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (gzip.compress(call(ORDER).encode()), [("Content-Encoding", "gzip")]),
        (call(READ), [("Content-Type", "application/json; charset=utf-7")]),
        (call(READ), [("Content-Type", "application/x-www-form-urlencoded")]),
        (call(READ), [("X-HTTP-Method-Override", "DELETE")]),
        (call(READ), [("Mcp-Name", "place_order")]),
        (call(READ), [("Mcp-Name", "=?base64?cGxhY2Vfb3JkZXI=?=")]),
        (call(ORDER), [("Mcp-Name", "list_orders")]),
        (call(READ), [("Mcp-Name", "list_orders"), ("Mcp-Name", "place_order")]),
        (call(ORDER, '"id":1,"method":"ping"'), [("Mcp-Method", "tools/call")]),
        (call(READ), [("Mcp-Session-Id", "one"), ("Mcp-Session-Id", "two")]),
    ],
)
def test_headers_that_say_something_else_are_refused(post, body, headers):
    response = post(body, headers)
    assert response.status_code == 400
    assert "The gateway refused" in response.json()["error"]["message"]


@pytest.mark.parametrize("path", ["/shop/mcp", "/shop//", "/shop/%2e%2e/mcp", "/shop;x", "/SHOP"])
def test_no_other_path_reaches_the_server(post, path):
    response = post(call(ORDER), path=path)
    assert response.status_code in (400, 404)
    assert response.json()["error"]["type"] == "holdback"


@pytest.mark.parametrize("method", ["PUT", "PATCH", "OPTIONS"])
def test_no_other_method_reaches_the_server(post, method):
    assert post(call(ORDER), method=method).status_code == 405


def test_a_line_break_does_not_give_a_process_a_second_message(start_gateway):
    shop = open_shop("2025")
    agent = Wire(start_gateway(config(shop.source("stdio"))).url + "/shop", OLD)
    body = call(f'"_meta":{{"x":\n{call(ORDER)}\r\n}}', '"id":"outer","method":"ping"')
    assert http().post(agent.url, content=body, headers=agent.headers).json()["result"] == {}
    agent.call("place_order", DESK)
    assert [it["total"] for it in shop.orders] == ["30.00"]


def test_a_header_cannot_differ_from_the_argument_that_was_judged(start_gateway):
    shop = open_shop()
    agent = Wire(start_gateway(config(shop.source("http"), "order_abroad")).url + "/shop")
    message = agent.order(DESK | {"region": "north"}, "order_abroad")
    response = agent.post(message, {"Mcp-Param-Region": "south", "Mcp-Param-Reference": "mine"})
    assert content(response.json())["item"] == "desk to north"


def test_a_tool_with_no_recipe_is_refused_and_start_up_says_so(start_gateway):
    shop = open_shop()
    gateway = start_gateway(config(shop.source("http"), "place_order", "place_bet"))
    (missing,) = until(lambda: gateway.logged("a recipe names a tool that is not listed"))
    assert missing["tool"] == "place_bet"
    (line,) = (it for it in gateway.log.splitlines() if "would be refused" in it)
    assert json.loads(line)["tools"] == "order_to_measure, order_abroad, wire_money"
    response = Wire(gateway.url + "/shop").call("wire_money", {"total": "1"})
    assert refusal(response)["reason"] == "no_recipe"
    assert shop.orders == []


@pytest.mark.parametrize("revision", [OLD, NEW])
def test_what_is_not_judged_arrives_as_it_was_written(start_gateway, revision):
    shop = open_shop()
    agent = Wire(start_gateway(config(shop.source("http"))).url + "/shop", revision)
    message = agent.order(DESK | {"serial": 2**70 + 1, "note": "é\u2028"})
    message["params"].setdefault("_meta", {})["example.com/trace"] = [1.5, None]
    message["params"]["future"] = {"member": True}
    agent.exchange(message)
    (received,) = shop.entries("received")
    del received["arguments"]["reference"]
    assert received == message["params"]

    direct = Wire(shop.url, revision)
    for unguarded in [agent.message("resources/list"), agent.message("no/such/method")]:
        through, straight = agent.post(unguarded), direct.post(unguarded)
        assert (through.status_code, through.content) == (straight.status_code, straight.content)
