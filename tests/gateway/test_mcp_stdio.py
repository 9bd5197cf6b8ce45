"""`holdback-gateway stdio`: how it ends, and what several of them share."""

import json
import re
import signal
import sys

import pytest
from gateways import binary, command, http, until, whole
from mcp_support import DESK, NEW, OLD, SLOW, Lines, content, open_shop, refusal, stdio_command

REVISIONS = pytest.mark.parametrize("revision", [OLD, NEW])


def depart(agent):
    agent.leave()
    until(lambda: '"stopping"' in agent.log, "the gateway to notice")


@pytest.mark.parametrize(("revision", "how"), [(OLD, "eof"), (NEW, "signal")])
def test_it_finishes_a_call_whose_client_has_exited(tmp_path, revision, how):
    shop = open_shop(revision[:4])
    gateway = stdio_command(tmp_path, shop, "stdio")
    with Lines(gateway, revision) as agent:
        agent.write(agent.order(SLOW))
        order = shop.await_order()
        if how == "signal":
            agent.process.send_signal(signal.SIGTERM)
        depart(agent)
        shop.go()
        assert agent.wait() == 0
    assert shop.entries("finished") == [order["id"]]
    with Lines(gateway, revision) as agent:
        assert [content(agent.call("place_order", SLOW))] == shop.orders


@REVISIONS
def test_it_finishes_a_task_that_would_end_with_the_server(tmp_path, revision):
    shop = open_shop(revision[:4])
    with Lines(
        stdio_command(tmp_path, shop, "stdio", "order_as_task"), revision, tasks=True
    ) as agent:
        agent.call("order_as_task", SLOW)
        depart(agent)
        shop.go()
        assert agent.wait() == 0
    assert shop.entries("finished") == [shop.orders[0]["id"]]


def test_the_next_start_resumes_what_the_limit_cut(tmp_path):
    shop = open_shop("2025")
    limits = {"top": 'limits.shutdown_timeout = "100ms"', "recipe": 'timeout = "4s"'}
    gateway = stdio_command(tmp_path, shop, "stdio", **limits)
    with Lines(gateway, OLD) as agent:
        agent.call("place_order", DESK)  # The search is believed only once it has found an order.
        agent.write(agent.order(SLOW))
        (order,) = until(lambda: shop.orders[1:], "the slow order")
        agent.leave()
        assert agent.wait() == 0
    assert order["id"] not in shop.entries("finished")
    with Lines(gateway, OLD) as agent:
        assert content(agent.call("place_order", SLOW)) == order
    assert shop.orders[1:] == [order]


def test_several_share_a_budget_and_know_each_others_calls(tmp_path):
    shop = open_shop("2026")
    gateway = stdio_command(tmp_path, shop, "stdio")
    with Lines(gateway) as first, Lines(gateway) as second, Lines(gateway) as third:
        agents = [first, second, third]
        for number, agent in enumerate(agents):
            agent.write(agent.order({"item": f"desk {number}", "total": "40.00"}))
        results = [agent.read() for agent in agents]
        (refused,) = (it for it in results if it["result"].get("isError"))
        assert refusal(refused)["reason"] == "over_budget"
        ordered = {"item": shop.orders[0]["item"], "total": "40.00"}
        for agent in agents:
            assert refusal(agent.call("place_order", ordered))["reason"] == "repeat"
    assert len(shop.orders) == 2


@REVISIONS
def test_the_server_is_started_once_for_the_agent_and_the_recipes_steps(tmp_path, revision):
    shop, starts = open_shop(revision[:4]), tmp_path / "starts"
    gateway = stdio_command(tmp_path, shop, "stdio")
    counting = ["sh", "-c", 'echo >> "$0"; exec "$@"', str(starts)]
    with Lines([*gateway[:4], *counting, *shop.command], revision) as agent:
        dear = {"item": "sofa", "total": "100.00"}
        agent.call("cancel_order", {"id": content(agent.call("place_order", dear))["id"]})
        until(lambda: not agent.call("place_order", DESK)["result"].get("isError"), "the credit")
        until(lambda: "would be refused" in agent.log, "the list of tools")
    assert starts.read_text() == "\n"


def test_it_renews_a_session_that_its_client_knows_nothing_of(tmp_path):
    shop = open_shop("2025")
    with Lines(stdio_command(tmp_path, shop, "http"), OLD) as agent:
        assert agent.ask("ping")["result"] == {}
        http().get(shop.url.replace("/mcp", "/forget-sessions"))
        assert [content(agent.call("place_order", DESK))] == shop.orders


def test_a_bad_line_gets_an_error_and_the_next_is_served(tmp_path):
    shop = open_shop("2026")
    with Lines(stdio_command(tmp_path, shop, "stdio", top='limits.body = "1KB"')) as agent:
        order = json.dumps(agent.order(DESK)).encode()
        for line, words in [
            (b"\n\r\nhello", "not JSON"),
            (b"[" + order + b"]", "no batches"),
            (b" " * 1001 + order, "limit of 1000 bytes"),
        ]:
            agent.write(line)
            assert words in agent.read()["error"]["message"]
        agent.notify("tools/call", **agent.order(DESK)["params"])
        agent.write(order + b"\r")
        assert [content(agent.read())] == shop.orders


SECRETS = """
store = { env = "STORE" }
callers.ann.token = { env = "CALLER" }
console.alerts = { url = { env = "HOOK" }, secret = { env = "SIGNER" } }
console.oidc.issuer = "http://127.0.0.1:1"
console.oidc.client_id = "us"
console.oidc.client_secret = { env = "OIDC" }
console.oidc.view = ["sub:ann"]
upstreams.other = { command = ["true"], env.KEY = { env = "OTHERS" } }
[upstreams.api]
http = "http://127.0.0.1:1"
oauth = { token_url = "http://127.0.0.1:1", client_id = "us", client_secret = { env = "CLIENT" } }
headers = { A = { env = "HEADER" }, B = { env = "SHARED" } }
[upstreams.agent]
a2a = "http://127.0.0.1:1"
token = { env = "TOKEN" }
control_token = { env = "CONTROL" }
[upstreams.shop]
env = { SHARED = { env = "SHARED" }, RENAMED = { env = "OWN" } }
"""
TELL_ENVIRONMENT = """
import json, os, sys
for line in sys.stdin:
    print(json.dumps({"id": json.loads(line).get("id"), "result": dict(os.environ)}), flush=True)
"""


@pytest.mark.parametrize("is_in_file", [False, True])
def test_the_server_gets_its_clients_variables_and_no_others_secrets(
    tmp_path, monkeypatch, is_in_file
):
    given = dict.fromkeys([*re.findall(r'env = "(\w+)"', SECRETS), "FROM_THE_CLIENT"], "s" * 32)
    given |= {"STORE": str(tmp_path / "holds.db"), "HOOK": "http://127.0.0.1:1"}
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    path, server = tmp_path / "gateway.toml", [sys.executable, "-c", TELL_ENVIRONMENT]
    path.write_text(whole(SECRETS + f"command = {json.dumps(server)}" * is_in_file))
    gateway = [str(binary()), "stdio", str(path), "--upstream", "shop"]
    with Lines(gateway if is_in_file else [*gateway, "--", *server]) as agent:
        seen = set(agent.ask("ping")["result"]) & {*given, "RENAMED"}
        assert seen == {"FROM_THE_CLIENT", "SHARED", "OWN", "RENAMED"}
        until(lambda: "CALLER, CLIENT, CONTROL, HEADER" in agent.log, "the log to name the rest")


def test_it_exits_when_the_server_does(tmp_path):
    path = tmp_path / "gateway.toml"
    path.write_text(whole("[upstreams.shop]"))
    server = [sys.executable, "-c", "print('a banner'); input()"]
    with Lines([str(binary()), "stdio", str(path), "--", *server]) as agent:
        assert "the server has exited" in agent.ask("tools/list")["error"]["message"]
        assert agent.wait() == 1


@pytest.mark.parametrize(
    ("upstreams", "arguments", "words"),
    [
        ("[upstreams.a]", [], "give the server's after `--`"),
        ("[upstreams.a]", ["--", "./missing"], "cannot start ./missing"),
        ("[upstreams.a]\n[upstreams.b]", ["--", "true"], "--upstream: a, b"),
        ('[upstreams.a]\nmcp = "http://127.0.0.1:1"', ["--", "true"], "no upstream without a URL"),
    ],
)
def test_a_wrong_command_line_says_what_to_do(tmp_path, upstreams, arguments, words):
    path = tmp_path / "gateway.toml"
    path.write_text(whole(upstreams))
    ended = command("stdio", path, *arguments)
    assert (ended.returncode, ended.stdout) == (1, "")
    assert words in ended.stderr
