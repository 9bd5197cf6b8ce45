"""Tasks in both revisions, and what one caller can see of another's."""

import pytest
from gateways import http, until
from mcp_support import (
    CALLERS,
    DESK,
    NEW,
    OLD,
    SLOW,
    TOKENS,
    Wire,
    await_money,
    config,
    content,
    hang_up,
    open_shop,
    refusal,
)

EVERY_SERVER = pytest.mark.parametrize(
    ("revision", "back"), [(OLD, "http"), (OLD, "stdio"), (NEW, "http"), (NEW, "stdio")]
)


@pytest.fixture
def guard(start_gateway):
    def start(revision, back, top=""):
        shop = open_shop(revision[:4])
        text = config(shop.source(back), "place_order", "order_as_task", "ask_as_task", top=top)
        gateway = start_gateway(text, env=TOKENS)
        return (
            shop,
            gateway,
            lambda token="": Wire(gateway.url + "/shop", revision, token=token, tasks=True),
        )

    return start


def task_of(response):
    return response["result"].get("task", response["result"])["taskId"]


def result_of(agent, task):
    def ended():
        read = agent.ask("tasks/get", taskId=task)["result"]
        return read["status"] != "working" and read

    read = until(ended, "the task to end")
    return content(read if agent.revision == NEW else agent.ask("tasks/result", taskId=task))


@EVERY_SERVER
def test_a_task_is_followed_after_its_client_has_gone(guard, revision, back):
    shop, gateway, connect = guard(revision, back)
    agent = connect()
    agent.call("order_as_task", SLOW)
    await_money(gateway, held=3000)
    if revision == OLD:
        assert http().delete(agent.url, headers=agent.headers).status_code == 200
    shop.go()
    await_money(gateway, spent=3000)
    assert shop.statuses == ["placed"]


@EVERY_SERVER
def test_a_cancelled_task_is_undone_and_read_back(guard, revision, back):
    shop, gateway, connect = guard(revision, back)
    agent = connect()
    # The search is believed only once it has found an order.
    result_of(agent, task_of(agent.call("order_as_task", DESK)))
    task = task_of(agent.call("order_as_task", SLOW))
    until(lambda: len(shop.orders) == 2, "the task's order")
    assert "result" in agent.ask("tasks/cancel", taskId=task)
    await_money(gateway, spent=3000)
    assert shop.statuses == ["placed", "cancelled"]


@pytest.mark.parametrize("revision", [OLD, NEW])
def test_a_replayed_task_can_be_read_from_a_new_session(guard, revision):
    shop, _, connect = guard(revision, "stdio")
    keyed = SLOW | {"reference": "mine"}
    task = task_of(connect().call("order_as_task", keyed))
    later = connect()
    assert task_of(later.call("order_as_task", keyed)) == task
    shop.go()
    assert [result_of(later, task)] == shop.orders


def test_a_tasks_question_is_answered_under_the_same_hold(guard):
    shop, gateway, connect = guard(NEW, "http")
    agent = connect()
    task = task_of(agent.call("ask_as_task", DESK))
    until(lambda: agent.ask("tasks/get", taskId=task)["result"].get("inputRequests"))
    responses = {"which": {"action": "accept", "content": {"item": "oak desk"}}}
    assert "result" in agent.ask("tasks/update", taskId=task, inputResponses=responses)
    until(lambda: agent.ask("tasks/get", taskId=task)["result"]["status"] == "completed")
    assert [it["item"] for it in shop.orders] == ["oak desk"]
    await_money(gateway, spent=3000)


def test_a_refusal_of_a_call_for_a_task_is_an_error_that_its_client_can_read(guard):
    _, _, connect = guard(OLD, "http")
    response = connect().call("order_as_task", {"item": "yacht", "total": "101"})
    assert "ordered nothing" in response["error"]["message"]
    assert refusal(response)["reason"] == "over_budget"


def test_an_order_with_no_task_is_quoted_to_a_call_that_asks_for_one(guard):
    shop, gateway, connect = guard(OLD, "stdio")
    agent = connect()
    keyed = DESK | {"reference": "mine"}
    agent.call("place_order", keyed)
    replayed = agent.call("place_order", keyed, task={})
    result_of(agent, task_of(agent.call("order_as_task", DESK)))
    await_money(gateway, spent=6000)
    # The server dies between this order and its answer.
    found = agent.call("order_as_task", {"item": "fatal", "total": "5.00"})

    for response, order in ((replayed, shop.orders[0]), (found, shop.orders[2])):
        assert order["id"] in response["error"]["message"]
        assert (refusal(response)["ordered"], refusal(response)["again"]) == ("earlier", "no")
    await_money(gateway, spent=6500)


@pytest.mark.parametrize("revision", [OLD, NEW])
def test_the_repeat_of_a_task_that_has_ended_is_told_its_id(guard, revision):
    _, _, connect = guard(revision, "http")
    agent = connect()
    task = task_of(agent.call("order_as_task", DESK))
    result_of(agent, task)
    assert task in refusal(agent.call("order_as_task", DESK))["what"]


@pytest.mark.parametrize("revision", [OLD, NEW])
@pytest.mark.parametrize("tool", ["order_as_task", "browse_as_task"])
def test_a_task_is_its_callers_alone(guard, revision, tool):
    shop, _, connect = guard(revision, "http", CALLERS)
    ann, bob = connect(TOKENS["ANN"]), connect(TOKENS["BOB"])
    task = task_of(ann.call(tool, SLOW))
    for method in ("tasks/get", "tasks/result", "tasks/update", "tasks/cancel"):
        assert refusal(bob.ask(method, taskId=task))["reason"] == "not_found"
    assert "error" in bob.ask("tasks/get", taskId="none", task_id=task)
    assert ann.ask("tasks/get", taskId=task)["result"]["status"] != "cancelled"
    if revision == OLD:
        assert bob.ask("tasks/list")["result"]["tasks"] == []
        assert [it["taskId"] for it in ann.ask("tasks/list")["result"]["tasks"]] == [task]
    shop.go()


@pytest.mark.parametrize("back", ["http", "stdio"])
def test_a_session_is_its_callers_alone_on_every_replica(start_gateway, back):
    text = config(open_shop("2025").source(back), top=CALLERS)
    first, second = (start_gateway(text, env=TOKENS).url + "/shop" for _ in "12")
    ann = Wire(first, OLD, token=TOKENS["ANN"])
    stolen = ann.headers | {"Authorization": f"Bearer {TOKENS['BOB']}"}
    for url in (first, second):
        assert http().post(url, json=ann.message("ping"), headers=stolen).status_code == 404
        assert http().get(url, headers=stolen).status_code == 404
        assert http().delete(url, headers=stolen).status_code == 404
    ann.url = second if back == "http" else first
    assert ann.ask("ping")["result"] == {}


def test_the_same_call_by_another_caller_is_another_order(guard):
    shop, _, connect = guard(NEW, "http", CALLERS)
    ann, bob = connect(TOKENS["ANN"]), connect(TOKENS["BOB"])
    keyed = SLOW | {"reference": "shared"}
    connection = ann.begin(ann.order(keyed))
    anns = shop.await_order()
    hang_up(connection)
    shop.go()
    assert content(bob.call("place_order", keyed)) != anns
    assert refusal(bob.call("cancel_order", {"id": anns["id"]}))
    assert content(ann.call("place_order", keyed)) == anns
    assert shop.statuses == ["placed", "placed"]
