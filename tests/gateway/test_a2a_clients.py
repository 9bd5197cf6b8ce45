"""The official clients and servers, unmodified, on either side of the gateway."""

import json

import pytest
from a2a import types
from a2a.utils.errors import A2AError
from a2a_client import Agent, ordered, state
from a2a_setup import CALLERS, TOKENS, bearer, config, message, money, node, post, rpc, settles
from a2a_shop import DIALECTS, Shop
from gateways import http, until
from shop import Server


@pytest.fixture
def shop():
    with Shop() as shop:
        yield shop


@pytest.fixture(params=["python", "javascript"])
def server(request, shop):
    """An agent's address. Either one keeps its orders in the shop's books."""
    if request.param == "python":
        yield shop.url
        return
    with node("serve", f"{shop.url}/api/orders") as process:
        yield process.stdout.readline().strip()


def test_the_python_client_orders_streams_answers_and_cancels(start_gateway, shop, server):
    gateway = start_gateway(config(shop, agent=server))
    for version, binding in DIALECTS:
        agent, over = Agent(f"{gateway.url}/shop", version, binding), f"{version} {binding}"
        task = agent.send(f"chairs {over}")
        assert (state(task), ordered(task)["item"]) == ("completed", f"chairs {over}")
        assert ordered(agent.get(task["id"])) == ordered(task)

        events = agent.stream(f"lamps {over}")
        assert any("artifactUpdate" in event for event in events)
        assert state(events[-1]["statusUpdate"]) == "completed"

        question = agent.send(f"ask {over}")
        assert state(question) == "input_required"
        ids = {"taskId": question["id"], "contextId": question["contextId"]}
        assert state(agent.send(f"oak {over}", **ids)) == "completed"

        task = agent.send(f"wait {over}", at_once=True)
        until(lambda over=over: f"wait {over}" in shop.standing())
        assert state(agent.cancel(task["id"])) == "canceled"

        with pytest.raises(A2AError, match=r"no recipe guards it.*ordered nothing"):
            agent.send("forbidden")
        with pytest.raises(A2AError, match=r"no recipe guards it.*ordered nothing"):
            agent.stream("forbidden")

    settles(gateway, 12 * 1250)
    assert sorted(it.split()[0] for it in shop.standing()) == sorted(["chairs", "lamps", "oak"] * 4)
    assert len(gateway.holds()) == 16
    assert all(order["reference"] for order in shop.orders)


def test_the_javascript_client_does_the_same(start_gateway, shop, server):
    gateway = start_gateway(config(shop, agent=server))
    with node("buy", f"{gateway.url}/shop") as process:
        seen = [json.loads(line) for line in process.stdout]
    assert len(seen) == len(DIALECTS)
    for it in seen:
        assert "no recipe guards it" in it.pop("refused")
        done = dict.fromkeys(["sent", "read", "streamed"], "TASK_STATE_COMPLETED")
        assert it == done | {"replayed": True, "canceled": "TASK_STATE_CANCELED"}
    until(lambda: money(gateway)[1] == 8 * 1250)
    assert len(shop.standing()) == 8


@pytest.mark.parametrize(("version", "binding"), DIALECTS)
def test_the_other_operations_are_relayed(start_gateway, shop, version, binding):
    agent = Agent(f"{start_gateway(config(shop)).url}/shop", version, binding)
    id = agent.send("wait", at_once=True)["id"]
    hook = types.TaskPushNotificationConfig(task_id=id, id="h", url=f"{shop.url}/hook")
    agent.call("create_task_push_notification_config", hook)
    asked = types.GetTaskPushNotificationConfigRequest(task_id=id, id="h")
    assert agent.call("get_task_push_notification_config", asked)["url"] == hook.url
    assert state(agent.subscribe(id, shop.release.set)[-1]["statusUpdate"]) == "completed"
    assert agent.send("quote")["parts"] == [{"text": "12.50 USD"}]


def test_a_card_leads_only_through_the_gateway(start_gateway, shop, server):
    gateway = start_gateway(config(shop, agent=server))
    for headers in ({}, {"A2A-Version": "1.0"}):
        path = "/.well-known/agent-card.json"
        direct = http().get(server + path, headers=headers).json()
        response = gateway.request("GET", f"/shop{path}", headers=headers)
        card = response.json()
        assert server.removeprefix("http://") not in response.text
        assert "signatures" not in card
        offered = [
            (it["protocolVersion"], it["protocolBinding"]) for it in card["supportedInterfaces"]
        ]
        assert offered == DIALECTS
        assert {it["url"] for it in card["supportedInterfaces"]} == {f"{gateway.url}/shop"}
        assert card.get("url") == (("url" in direct and f"{gateway.url}/shop") or None)
        assert card["capabilities"] == direct["capabilities"]


@pytest.mark.parametrize(("version", "binding"), DIALECTS)
def test_so_does_the_extended_card_which_asks_for_the_gateways_token(
    start_gateway, shop, version, binding
):
    gateway = start_gateway(config(shop) + CALLERS, env=TOKENS)
    agent = Agent(f"{gateway.url}/shop", version, binding, bearer("ann"))
    card = agent.call("get_extended_agent_card", types.GetExtendedAgentCardRequest())
    assert [skill["id"] for skill in card["skills"]] == ["order", "rebate"]
    assert {it["url"] for it in card["supportedInterfaces"]} == {f"{gateway.url}/shop"}
    assert "signatures" not in card
    assert card["securitySchemes"] == {"gateway": {"httpAuthSecurityScheme": {"scheme": "Bearer"}}}


def served(start_gateway, shop, card):
    shop.other_card = card
    gateway = start_gateway(config(shop, agent=f"{shop.url}/card.json"))
    return gateway, gateway.request("GET", "/shop/.well-known/agent-card.json").json()


def test_an_old_card_that_prefers_grpc_is_given_what_can_be_guarded(start_gateway, shop):
    rest = {"url": f"{shop.url}/a2a/json", "transport": "HTTP+JSON"}
    elsewhere = {"url": "http://localhost:1/rpc", "transport": "JSONRPC"}
    card = {"name": "Old", "protocolVersion": "0.3.0", "capabilities": {}, "novel": [1]}
    offered = {"url": shop.url, "preferredTransport": "GRPC"}
    demands = {"security": [{"oauth": ["write"]}], "additional_interfaces": [rest, elsewhere]}
    gateway, shown = served(start_gateway, shop, card | offered | demands)
    own = {"url": f"{gateway.url}/shop"}
    offered = {"preferredTransport": "HTTP+JSON", "additionalInterfaces": [rest | own]}
    assert shown == card | own | offered
    refusal = post(gateway, rpc("SendMessage", message=message("chairs"))).json()["error"]
    assert (refusal["code"], shop.sends()) == (-32009, [])


def test_admission_goes_by_the_scopes_that_were_granted(start_gateway, shop):
    granted = {"access_token": "t", "expires_in": 0, "scope": "read"}
    with (issuer := Server(lambda _: (200, granted))).running():
        lines = f"""
            require.send = ["write"]
            oauth.token_url = "{issuer.url}"
            oauth.client_id = "us"
            oauth.client_secret = {{ env = "SECRET" }}
            oauth.scope = "read write"
            pass ="""
        gateway = start_gateway(config(shop).replace("\npass =", lines), env={"SECRET": "s"})
        refused = post(gateway, rpc("SendMessage", message=message("chairs"))).json()
        assert ("write" in refused["error"]["message"], shop.sends()) == (True, [])
        del granted["scope"]
        assert "result" in post(gateway, rpc("SendMessage", message=message("chairs"))).json()


def test_a_tenant_is_kept_and_only_the_one_whose_tasks_can_be_followed(start_gateway, shop):
    way = {"url": "/a2a/jsonrpc", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
    ways = [way | {"tenant": "north"}, way | {"tenant": "south"}]
    card = {"name": "Shop", "supportedInterfaces": ways, "capabilities": {}}
    gateway, shown = served(start_gateway, shop, card)
    assert [it["tenant"] for it in shown["supportedInterfaces"]] == ["north"]
    assert state(Agent(f"{gateway.url}/shop").send("chairs")) == "completed"
    assert {json.loads(it.body)["params"]["tenant"] for it in shop.seen if it.body} == {"north"}
    stream = rpc("SendStreamingMessage", message=message("lamps"), tenant="north")
    error = post(gateway, stream).json()["error"]
    assert (error["code"], "does not stream" in error["message"]) == (-32004, True)
