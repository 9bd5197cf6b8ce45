"""No request gets round a recipe, and no caller gets at another's task."""

import gzip
import json

import pytest
from a2a import types
from a2a.utils.errors import TaskNotFoundError
from a2a_client import Agent, state
from a2a_setup import CALLERS, TOKENS, bearer, config, message, post, rpc
from a2a_shop import DIALECTS, Shop
from gateways import Gateway

URI = "urn:holdback:compensation:v1"
QUOTE, ORDER = message("quote"), message("chairs")
CHEAP, DEAR = {"data": {"total": "1"}}, {"data": {"total": "9999"}}
OLD = {"A2A-Version": "0.3"}


def send(message, **more):
    return rpc("SendMessage", message=message, **more)


def twice(body, name, value):
    """The member is given again, before the one that a last-wins reader takes."""
    return json.dumps(body).replace(f'"{name}":', f'"{name}": {json.dumps(value)}, "{name}":', 1)


def with_parts(*parts):
    return send(message("", parts=list(parts)))


# Each is a body, the words of its refusal, and any path and headers.
WAYS_ROUND = {
    "no recipe": (send(message("forbidden")), "no recipe guards it"),
    "a repeated message": (twice(send(QUOTE), "message", ORDER), "given twice"),
    "a repeated method": (twice(rpc("GetTask", id="t"), "method", "SendMessage"), "given twice"),
    "a repeated text": (twice(send(QUOTE), "text", "chairs"), "given twice"),
    "params in two cases": (send(QUOTE) | {"Params": {"message": ORDER}}, "read as one"),
    "a message in another case": (rpc("SendMessage", Message=ORDER), "must be spelled"),
    "a task in another case": (send(QUOTE | {"TaskID": "t"}), "must be spelled"),
    "a task in two spellings": (send(QUOTE | {"taskId": "", "task_id": "t"}), "read as one"),
    "a task as a list": (send(QUOTE | {"taskId": ["t"]}), "not text"),
    "an amount in another case": (with_parts({"data": {"total": "1", "TOTAL": "9"}}), "as one"),
    "a part of two kinds": (with_parts({"text": "quote", **DEAR}), "one of text, data"),
    "a part with a kind in disguise": (with_parts({"text": "quote", "Data": {}}), "be spelled"),
    "a part that cannot be read": (with_parts({"text": "quote"}, {"text": 5}), "cannot be read"),
    "parts under both names": (send(QUOTE | {"content": ORDER["parts"]}), r"and no \"content"),
    "a message under its old name": (
        {"message": {"messageId": "m", "content": QUOTE["parts"]}, "request": ORDER},
        "must be named",
        "/v1/message:send",
        OLD,
    ),
    "an amount that is not there": (with_parts({"data": {"price": "1"}}), "total"),
    "a negative amount": (with_parts({"data": {"total": "-1"}}), "negative"),
    "a batch": ([send(QUOTE), send(ORDER)], "no batches"),
    "a notification": (send(ORDER) | {"id": None}, "no JSON-RPC id"),
    "params by position": (send(ORDER) | {"params": [ORDER]}, "not an object"),
    "a method of 0.1": (rpc("tasks/send", message=ORDER), "own operations"),
    "a method in another case": (rpc("sendmessage", message=ORDER), "own operations"),
    "the wrong version": (send(ORDER), "another version", "", OLD),
    "another tenant": (send(ORDER, tenant="other"), "tenant"),
    "a tenant in the path": ({"message": ORDER}, "own operations", "/other/message:send"),
    "an envelope": (send(QUOTE | {"metadata": {URI: {"compensate": True}}}), "envelope"),
    "an encoded path": ({"message": ORDER}, "own operations", "/message%3Asend"),
    "a path in another case": ({"message": ORDER}, "own operations", "/Message:send"),
    "a trailing slash": ({"message": ORDER}, "own operations", "/message:send/"),
    "a doubled slash": ({"message": ORDER}, "more than one way", "//message:send"),
    "a path that climbs": ({"message": ORDER}, "segment", "/tasks/%2e%2e/message:send"),
    "a message in the query": ({"message": QUOTE}, "query", "/message:send?message.taskId=t"),
    "a method override": (send(QUOTE), "overrides", "", {"X-HTTP-Method-Override": "PUT"}),
    "compression": (
        gzip.compress(json.dumps(send(ORDER)).encode()),
        "compressed",
        "",
        {"Content-Encoding": "gzip"},
    ),
    "another charset": (
        send(QUOTE),
        "UTF-8",
        "",
        {"Content-Type": "application/json; charset=utf-7"},
    ),
    "UTF-16": (json.dumps(send(ORDER)).encode("utf-16"), "not JSON"),
    "a form": (send(ORDER), "not JSON", "", {"Content-Type": "text/plain"}),
}


@pytest.fixture(scope="module")
def shop():
    with Shop() as shop:
        yield shop


@pytest.fixture(scope="module")
def gateway(shop, tmp_path_factory):
    gateway = Gateway(config(shop) + CALLERS, tmp_path_factory.mktemp("guards"), env=TOKENS).start()
    yield gateway
    gateway.kill()


def refusal(gateway, shop, body, path="", headers=None, caller="bob"):
    """The words of the refusal of a request, of which the upstream has seen nothing."""
    mark = {"X-Case": str(len(shop.seen))}
    response = post(gateway, body, path, **bearer(caller), **mark, **headers or {})
    assert not any(it.headers.get("x-case") == mark["X-Case"] for it in shop.seen)
    return response.text


@pytest.mark.parametrize("way", WAYS_ROUND)
def test_no_request_gets_round_a_recipe(gateway, shop, way):
    body, words, *where = WAYS_ROUND[way]
    before = len(gateway.holds())
    assert words in refusal(gateway, shop, body, *where)
    assert len(gateway.holds()) == before


@pytest.mark.parametrize(
    ("body", "version", "code"),
    [
        ("{", "1.0", -32700),
        ([send(ORDER)], "1.0", -32600),
        ({"jsonrpc": "2.0", "id": 1}, "1.0", -32600),
        (rpc("SendMessage"), "1.0", -32602),
        (send(ORDER), "2.0", -32009),
    ],
)
def test_each_fault_has_its_own_code(gateway, shop, body, version, code):
    refused = refusal(gateway, shop, body, "", {"A2A-Version": version})
    assert json.loads(refused)["error"]["code"] == code


def test_of_two_data_parts_neither_is_taken_for_the_amount(gateway):
    post(gateway, with_parts(CHEAP, DEAR), **bearer("bob"))
    assert gateway.holds()[-1]["amount"] == 2000


def test_a_task_that_was_passed_cannot_go_on_to_order(gateway, shop):
    id = Agent(f"{gateway.url}/shop", headers=bearer("bob")).send("look")["id"]
    assert "its task has no hold" in refusal(gateway, shop, send(ORDER | {"taskId": id}))


@pytest.fixture(scope="module", params=["ask", "look"], ids=["guarded", "passed"])
def anns(request, gateway):
    return Agent(f"{gateway.url}/shop", headers=bearer("ann")).send(request.param)


@pytest.mark.parametrize(("version", "binding"), DIALECTS)
def test_no_caller_gets_at_anothers_task(gateway, shop, anns, version, binding):
    bob, id = Agent(f"{gateway.url}/shop", version, binding, bearer("bob")), anns["id"]
    bob.headers["X-Case"] = "bob"
    hook = types.TaskPushNotificationConfig(task_id=id, id="h", url=f"{shop.url}/hook")
    read_hook = types.GetTaskPushNotificationConfigRequest(task_id=id, id="h")
    attempts = [
        lambda: bob.get(id),
        lambda: bob.cancel(id),
        lambda: bob.subscribe(id),
        lambda: bob.send("quote", taskId=id),
        lambda: bob.stream("chairs", taskId=id),
        lambda: bob.send("quote", contextId=anns["contextId"]),
        lambda: bob.call("create_task_push_notification_config", hook),
        lambda: bob.call("get_task_push_notification_config", read_hook),
    ]
    if (version, binding) != ("0.3", "HTTP+JSON"):  # Its client drops the references.
        attempts.append(lambda: bob.send("quote", referenceTaskIds=[id]))
    for attempt in attempts:
        with pytest.raises(TaskNotFoundError, match="You have no"):
            attempt()
    assert not any(it.headers.get("x-case") == "bob" for it in shop.seen)
    assert state(Agent(bob.url, version, binding, bearer("ann")).get(id)) == state(anns)


def test_anothers_task_looks_like_one_that_does_not_exist(gateway, shop, anns):
    real, unreal = (refusal(gateway, shop, rpc("GetTask", id=id)) for id in (anns["id"], "nothing"))
    assert real.replace(anns["id"], "nothing") == unreal


def test_no_second_name_smuggles_in_anothers_task(gateway, shop, anns):
    own, id = Agent(f"{gateway.url}/shop", headers=bearer("bob")).send("look")["id"], anns["id"]
    push = {"taskPushNotificationConfig": {"taskId": id, "url": f"{shop.url}/hook"}}
    for body, path in [
        (rpc("CancelTask", id=own, taskId=id), ""),
        (rpc("tasks/pushNotificationConfig/get", id=id, taskId=own), ""),
        ({"id": id}, f"/tasks/{own}:cancel"),
        ({"task_id": id}, f"/tasks/{own}/pushNotificationConfigs"),
        ({"config": {"name": f"tasks/{id}"}}, f"/tasks/{own}/pushNotificationConfigs"),
    ]:
        assert "two different tasks" in refusal(gateway, shop, body, path)
    assert "You have no task" in refusal(gateway, shop, send(QUOTE, configuration=push))
    for method in ("ListTaskPushNotificationConfigs", "DeleteTaskPushNotificationConfig"):
        assert "You have no task" in refusal(gateway, shop, rpc(method, taskId=id, id=own))


@pytest.mark.parametrize("binding", ["JSONRPC", "HTTP+JSON"])
def test_a_list_has_only_the_callers_own_tasks(gateway, anns, binding):
    ann, bob = (Agent(f"{gateway.url}/shop", "1.0", binding, bearer(it)) for it in ("ann", "bob"))
    bobs = bob.send("look")
    for agent, own, others in [(ann, anns, bobs), (bob, bobs, anns)]:
        page = agent.call("list_tasks", types.ListTasksRequest())
        listed = [task["id"] for task in page["tasks"]]
        assert own["id"] in listed
        assert others["id"] not in listed
        assert page["totalSize"] == len(listed)


def test_two_callers_with_one_message_id_each_get_their_own_order(gateway):
    ann, bob = (Agent(f"{gateway.url}/shop", headers=bearer(it)) for it in ("ann", "bob"))
    assert ann.send("desks", messageId="m")["id"] != bob.send("desks", messageId="m")["id"]


def test_a_callers_token_stays_at_the_gateway(gateway, shop):
    Agent(f"{gateway.url}/shop", headers=bearer("ann")).send("stools")
    assert not any("authorization" in it.headers for it in shop.seen)
