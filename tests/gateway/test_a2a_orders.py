"""One order for one intention, whatever becomes of the answer or of the client."""

import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from a2a.utils.errors import A2AError, InvalidParamsError
from a2a_client import Agent, ordered, state
from a2a_setup import config, message, money, post, rpc, settles
from a2a_shop import DIALECTS, Shop
from gateways import until


@pytest.fixture
def shop():
    with Shop() as shop:
        yield shop


@pytest.fixture
def gateway(start_gateway, shop):
    return start_gateway(config(shop))


@pytest.fixture
def agent(gateway):
    return Agent(f"{gateway.url}/shop")


def leave_after(gateway, body, condition):
    """Sends a request, and hangs up when the condition holds."""
    body = json.dumps(body).encode()
    head = (
        f"POST /shop HTTP/1.1\r\nHost: 127.0.0.1:{gateway.port}\r\nA2A-Version: 1.0\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    with socket.create_connection(("127.0.0.1", gateway.port)) as client:
        client.sendall(head.encode() + body)
        until(condition)
        client.shutdown(socket.SHUT_WR)
        # The gateway closes its side once it has seen the client go.
        assert client.recv(1) == b""


def test_the_upstream_gets_the_agents_request_with_the_gateways_key(gateway, shop):
    own = message("chairs", metadata={"reference": "mine", "n": 1}, novel={"x": 1})
    body = rpc("SendMessage", message=own, configuration={"historyLength": 0}, metadata={"t": "1"})
    answer = post(gateway, body).json()
    assert (answer["id"], state(answer["result"]["task"])) == (7, "completed")
    assert "history" not in answer["result"]["task"]

    [hold], [sent] = gateway.holds(), shop.sends()
    key = shop.orders[0]["reference"]
    assert key != "mine"
    body["params"]["message"] |= {"messageId": hold["id"], "metadata": {"reference": key, "n": 1}}
    body["params"]["configuration"]["returnImmediately"] = True
    assert json.loads(sent.body) == body


def test_a_message_that_is_passed_goes_byte_for_byte_and_holds_nothing(gateway, shop):
    body = json.dumps(rpc("SendMessage", message=message("quote", novel=1.50)), indent=3).encode()
    assert "12.50 USD" in post(gateway, body).text
    assert ([it.body for it in shop.sends()], gateway.holds()) == ([body], [])


@pytest.mark.parametrize("word", ["chairs", "sell"])
def test_a_message_id_replays_its_result_in_any_form(start_gateway, shop, store, word):
    gateway = start_gateway(config(shop), store=store)
    first = Agent(f"{gateway.url}/shop").send(word, messageId="m-1")
    gateway.restart()
    for version, binding in DIALECTS:
        agent = Agent(f"{gateway.url}/shop", version, binding)
        [streamed] = agent.stream(word, messageId="m-1")
        for again in (agent.send(word, messageId="m-1"), *streamed.values()):
            for name in ("id", "artifacts", "parts"):
                assert again.get(name) == first.get(name)
    with pytest.raises(InvalidParamsError, match="ordered nothing"):
        agent.send("tables", messageId="m-1")
    assert shop.standing() == [word]
    settles(gateway, 1250)


def test_the_agents_own_key_outranks_its_message_id(agent, shop):
    first, again = (agent.send("chairs", metadata={"reference": "req-1"}) for _ in range(2))
    assert (again["id"], shop.standing()) == (first["id"], ["chairs"])


@pytest.mark.parametrize(("version", "binding"), DIALECTS)
def test_a_repeat_orders_again_only_with_its_token(gateway, shop, version, binding):
    agent = Agent(f"{gateway.url}/shop", version, binding)
    agent.send("chairs")
    with pytest.raises(A2AError, match="earlier order stands") as refusal:
        agent.send("chairs")
    [token] = re.findall(r'the header Holdback-Again set to "(.+?)"', str(refusal.value))
    assert shop.standing() == ["chairs"]

    agent.headers["Holdback-Again"] = token
    agent.send("chairs")
    with pytest.raises(A2AError, match="earlier order stands"):
        agent.send("chairs")
    assert shop.standing() == ["chairs", "chairs"]
    assert not any("holdback-again" in it.headers for it in shop.seen)


def test_a_client_that_leaves_does_not_cut_the_send(gateway, agent, shop):
    shop.answer_when.clear()
    leave_after(gateway, rpc("SendMessage", message=message("chairs")), shop.standing)
    shop.answer_when.set()
    assert ordered(agent.send("chairs"))["id"] == "0"
    assert (len(shop.sends()), shop.standing()) == (1, ["chairs"])
    settles(gateway, 1250)


def test_a_client_that_tires_of_a_slow_task_gets_it_when_it_tries_again(gateway, agent, shop):
    def is_waited_for():
        return shop.standing() and gateway.holds()[0]["task_id"]

    leave_after(gateway, rpc("SendMessage", message=message("wait")), is_waited_for)
    with ThreadPoolExecutor() as pool:
        retry = pool.submit(agent.stream, "wait")
        until(lambda: any(b"SubscribeToTask" in it.body for it in shop.seen) or retry.done())
        shop.release.set()
        assert state(*retry.result()[-1].values()) == "completed"
    assert shop.standing() == ["wait"]
    settles(gateway, 1250)


def test_an_order_that_nobody_collects_is_undone_if_the_recipe_says_so(start_gateway, shop):
    gateway = start_gateway(config(shop, recipe='uncollected = "undo"\nrepeat_within = "2s"'))
    agent = Agent(f"{gateway.url}/shop")
    agent.send("chairs", at_once=True)
    settles(gateway, 1250)
    shop.answer_when.clear()
    leave_after(gateway, rpc("SendMessage", message=message("lamps")), lambda: shop.orders[1:])
    shop.answer_when.set()
    until(lambda: shop.orders[1]["status"] == "void")
    settles(gateway, 1250)
    assert shop.standing() == ["chairs"]


def test_a_lost_answer_is_found_and_ordered_once(gateway, agent, shop):
    agent.send("a first order, on which the search is proven")
    shop.loses_next_answer = True
    assert "lamps" in json.dumps(agent.send("lamps"))
    assert (len(shop.sends()), len(shop.standing())) == (2, 2)
    settles(gateway, 2500)


def test_a_cancel_keeps_the_hold_until_the_order_reads_as_undone(gateway, agent, shop):
    agent.send("a first order, on which the search is proven")
    id = agent.send("wait", at_once=True)["id"]
    until(lambda: "wait" in shop.standing())
    shop.voids = False
    assert state(agent.cancel(id)) == "canceled"
    until(lambda: any(it.method == "DELETE" for it in shop.seen))
    assert money(gateway) == (2000, 1250)

    shop.orders[1]["status"] = "void"
    settles(gateway, 1250)
    assert state(agent.send("wait", at_once=True)) in ("submitted", "working")


def test_a_task_that_fails_after_it_has_ordered_is_undone(gateway, agent, shop):
    agent.send("chairs")
    assert state(agent.send("fail")) == "failed"
    settles(gateway, 1250)
    assert [it["status"] for it in shop.orders] == ["placed", "void"]


def test_an_answer_shares_its_tasks_hold_and_key_and_is_taken_only_when_asked(gateway, agent, shop):
    task = agent.send("ask")
    ids = {"taskId": task["id"], "contextId": task["contextId"]}
    agent.send("wait", at_once=True, metadata={"reference": "mine"}, **ids)
    until(shop.standing)
    with pytest.raises(A2AError, match="ordered nothing"):
        agent.send("and tables", **ids)
    shop.release.set()
    settles(gateway, 1250)
    first, second = (it.message["metadata"]["reference"] for it in shop.sends())
    assert (first, len(gateway.holds()), shop.standing()) == (second, 1, ["wait"])


@pytest.mark.parametrize(("version", "binding"), DIALECTS)
def test_a_call_over_budget_is_refused_in_words(gateway, shop, version, binding):
    agent = Agent(f"{gateway.url}/shop", version, binding)
    with pytest.raises(A2AError, match=r"agents.*ordered nothing\. Do not call again"):
        agent.send("", parts=[{"data": {"total": "500.01"}}])
    assert shop.sends() == []


def test_a_refusal_has_its_reason_for_a_program(gateway):
    dear = message("", parts=[{"data": {"total": "500.01"}}])
    over_rpc = post(gateway, rpc("SendMessage", message=dear))
    over_rest = post(gateway, {"message": dear}, "/message:send")
    assert (over_rpc.status_code, over_rpc.json()["id"], over_rest.status_code) == (200, 7, 400)
    assert over_rest.json()["error"]["status"] == "FAILED_PRECONDITION"
    for [detail] in (over_rpc.json()["error"]["data"], over_rest.json()["error"]["details"]):
        wanted = {"reason": "over_budget", "ordered": "no", "again": "no"}
        assert wanted.items() <= detail["metadata"].items()


def test_a_send_that_waits_is_told_which_extensions_were_activated(gateway):
    send, asked = rpc("SendMessage", message=message("chairs")), {"A2A-Extensions": "urn:example"}
    assert post(gateway, send, **asked).headers["A2A-Extensions"] == "urn:example"


def test_an_agent_that_is_down_at_the_start_is_said_to_be(start_gateway, shop):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        gateway = start_gateway(config(shop, agent=f"http://127.0.0.1:{unused.getsockname()[1]}"))
        error = post(gateway, rpc("SendMessage", message=message("chairs"))).json()["error"]
        assert re.search("cannot reach the agent.*ordered nothing.*again later", error["message"])
        assert gateway.request("GET", "/shop/.well-known/agent-card.json").status_code == 502
    assert gateway.holds() == []
