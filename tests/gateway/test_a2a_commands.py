"""`observe` mode, and the commands `report`, `try` and `init`."""

import json
import subprocess

import mcp_support
import pytest
from a2a.utils.errors import A2AError, TaskNotFoundError
from a2a_client import Agent, state
from a2a_setup import CALLERS, TOKENS, bearer, config, message, post, rpc
from a2a_shop import Shop
from gateways import binary, command, whole

OBSERVE = 'mode = "observe"'


@pytest.fixture
def shop():
    with Shop() as shop:
        yield shop


def test_observe_mode_changes_nothing_and_reports_what_it_would_have(start_gateway, shop, store):
    gateway = start_gateway(config(shop, top=OBSERVE), store=store)
    assert "No call has been observed" in command("report", gateway.path).stdout
    agent = Agent(f"{gateway.url}/shop")
    body = json.dumps(rpc("SendMessage", message=message("chairs")), indent=3).encode()
    for _ in range(2):
        post(gateway, body)
    assert [it.body for it in shop.sends()] == [body, body]
    shop.loses_next_answer = True
    with pytest.raises(A2AError, match="504"):
        agent.send("lamps")
    agent.send("lamps")
    agent.send("forbidden")
    agent.send("", parts=[{"data": {"total": "600"}}])
    agent.send("quote")
    assert post(gateway, rpc("Novel")).json()["error"]["message"] == "Method not found"
    assert state(agent.cancel(agent.send("ask")["id"])) == "canceled"
    assert (len(shop.standing()), gateway.holds()) == (6, [])

    report = json.loads(command("report", gateway.path, "--json", "--since", "1h").stdout)
    counts = {(it["tool"], it["would"], it["reason"]): it["calls"] for it in report["tallies"]}
    assert counts == {
        ("message", "send", None): 3,
        ("message", "replay", None): 1,
        ("message", "join", None): 1,
        ("message", "refuse", "no_recipe"): 1,
        ("message", "refuse", "over_budget"): 1,
        ("request", "refuse", "no_recipe"): 1,
    }
    assert len(report["latest"]) == 5

    lines = command("report", gateway.path, "--latest", "2").stdout.splitlines()
    assert lines[0].startswith(
        "Would have been sent: 3. Refused: 3. Answered by an earlier call (join or replay): 2."
    )
    assert "shop message refuse over_budget 1 600.00 USD" in [" ".join(it.split()) for it in lines]
    assert lines[-3].startswith("The latest")
    assert "600.00 USD" in lines[-1]


def test_callers_are_kept_apart_in_observe_mode_too(start_gateway, shop):
    url = start_gateway(config(shop, top=OBSERVE) + CALLERS, env=TOKENS).url + "/shop"
    ann, bob = (Agent(url, headers=bearer(it)) for it in ("ann", "bob"))
    id = ann.send("chairs")["id"]
    assert state(ann.get(id)) == "completed"
    with pytest.raises(TaskNotFoundError):
        bob.get(id)


def test_a_report_makes_no_store(tmp_path, shop):
    (path := tmp_path / "gateway.toml").write_text(whole(config(shop)))
    result = command("report", path)
    assert (result.returncode, list(tmp_path.iterdir())) == (1, [path])
    assert "holds.db" in result.stderr


@pytest.fixture
def attempt(tmp_path):
    def attempt(text, args="chairs", recipe="order"):
        """Its exit status, each step's name after its verdict, and all that it printed."""
        (path := tmp_path / "gateway.toml").write_text(whole(text))
        result = command("try", path, recipe, "--args", args, "--wait", "1s")
        assert list(tmp_path.iterdir()) == [path]
        lines = [it.split()[:2] for it in result.stdout.splitlines()]
        steps = [" ".join(it) for it in lines if it[0] in ("ok", "FAILED", "absent")]
        return result.returncode, steps, result.stdout + result.stderr

    return attempt


def failures(steps):
    return [it for it in steps if not it.startswith("ok")]


def test_try_orders_finds_undoes_and_reads_back(attempt, shop):
    status, steps, output = attempt(config(shop))
    names = "hold call find find ref price verify undo verify"
    assert (status, steps) == (0, [f"ok {name}" for name in names.split()])
    assert "12.50 USD" in output
    assert [(it["item"], it["status"]) for it in shop.orders] == [("chairs", "void")]


def test_try_works_on_an_http_api(attempt, shop):
    text = config(shop).replace(f'a2a = "{shop.url}"', f'http = "{shop.url}/api"')
    lines = [it for it in text.splitlines() if not it.startswith(("pass", "when"))]
    text = "\n".join(lines).replace('name = "order"', 'name = "order"\nrequest = "POST /orders"')
    status, steps, _ = attempt(text, '{"item": "desk"}')
    assert (status, failures(steps), steps[-1]) == (0, [], "ok verify")
    assert [(it["item"], it["status"]) for it in shop.orders] == [("desk", "void")]


def test_try_works_on_an_mcp_server(attempt):
    tools = mcp_support.open_shop()
    text = mcp_support.config(tools.source("stdio"))
    status, steps, _ = attempt(text, json.dumps(mcp_support.DESK), "place_order")
    assert (status, failures(steps), tools.statuses) == (0, [], ["cancelled"])


def test_try_shows_a_search_that_misses_and_leaves_no_order(attempt, shop):
    status, steps, _ = attempt(config(shop).replace("'reference': key", "'reference': 'x' + key"))
    assert (status, failures(steps), shop.standing()) == (1, ["FAILED find"], [])


def test_try_undoes_nobody_elses_order(attempt, shop):
    shop.place("a stranger's", "theirs")
    status, steps, _ = attempt(config(shop).replace("'reference': key", "'reference': 'theirs'"))
    assert (status, failures(steps), shop.standing()) == (1, ["FAILED find"], ["a stranger's"])


def test_try_shows_an_undo_that_does_nothing(attempt, shop):
    shop.voids = False
    status, steps, output = attempt(config(shop))
    assert (status, failures(steps)) == (1, ["FAILED verify"])
    assert "still stands" in output and '"item":"chairs"' in output


def test_try_undoes_its_order_when_nobody_reads_its_output(shop, tmp_path):
    (path := tmp_path / "gateway.toml").write_text(whole(config(shop)))
    trial = [binary(), "try", path, "order", "--args", "chairs"]
    with subprocess.Popen(trial, stdout=subprocess.PIPE) as running:
        running.stdout.close()
    assert (running.returncode, [it["status"] for it in shop.orders]) == (0, ["void"])


def test_try_shows_a_read_back_that_is_always_true(attempt, shop):
    status, steps, output = attempt(config(shop).replace("== 'void'", "!= ''"))
    assert (status, failures(steps)) == (1, ["FAILED verify"])
    assert "before any undo" in output


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"recipe": "other"}, 'only ["order"]'),
        ({"args": "quote"}, "would not guard"),
        ({"args": '{"price": 1}'}, "Nothing was ordered"),
        ({"args": '{"total": 3.301}'}, "3.301"),
        ({"args": '{"total": 501}'}, "500.00 USD"),
    ],
)
def test_try_orders_nothing_for_a_call_that_the_gateway_would_not_send(
    attempt, shop, options, words
):
    status, _, output = attempt(config(shop), **options)
    assert (status, shop.sends()) == (1, [])
    assert words in output


def test_a_step_can_be_a_message_to_the_agent(attempt, shop):
    by_api = 'upstream = "orders"\nrequest = "DELETE /orders/{order.id}"'
    status, steps, _ = attempt(config(shop).replace(by_api, "message = \"'void ' + order.id\""))
    assert (status, failures(steps), shop.standing()) == (0, [], [])
    assert [it.message["parts"][0]["text"] for it in shop.sends()] == ["chairs", "void 0"]


def test_a_draft_from_a_card_observes_as_it_stands(start_gateway, shop):
    draft = command("init", "--a2a", shop.url, "--name", "shop").stdout
    assert '\nskill = "order"\n' in draft
    assert "signs no receipts" in draft
    gateway = start_gateway(draft.replace("127.0.0.1:7300", "127.0.0.1:0"))
    assert state(Agent(f"{gateway.url}/shop").send("chairs")) == "completed"
    assert command("report", gateway.path).stdout.startswith("Would have been sent: 1.")
