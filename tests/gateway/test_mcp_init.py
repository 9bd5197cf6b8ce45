"""`init`, and the steps that the guide gives from there."""

import json
import os
import re
import subprocess
import sys
import tomllib

import pytest
from gateways import ROOT, binary, command
from mcp_support import DESK, OLD, Lines, content, open_shop, refusal
from shop import Server


def test_the_guide_leads_from_a_command_to_a_guarded_server(tmp_path, monkeypatch):
    blocks = dict(
        re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/gateway-mcp.md").read_text(), re.S)
    )
    shop = open_shop("2025")
    (tmp_path / "shop.py").write_text(f"import os\nos.execvp('node', {shop.command})")
    monkeypatch.chdir(tmp_path)
    places = [str(binary().parent), os.path.dirname(sys.executable), os.environ["PATH"]]
    monkeypatch.setenv("PATH", os.pathsep.join(places))
    subprocess.run(["sh", "-ec", blocks["sh"]], check=True, timeout=120)
    settings = json.loads(blocks["json"])

    with Lines([settings["command"], *settings["args"]], OLD) as agent:
        for _ in range(2):
            agent.call("place_order", DESK)
    assert len(shop.orders) == 2

    draft = tmp_path / "gateway.toml"
    draft.write_text(draft.read_text().replace('mode = "observe"', 'mode = "enforce"'))
    with Lines([settings["command"], *settings["args"]], OLD) as agent:
        order = content(agent.call("place_order", DESK))
        assert content(agent.call("get_order", {"id": order["id"]})) == order
        assert refusal(agent.call("place_order", DESK))["reason"] == "repeat"
    assert len(shop.orders) == 3


def checked(tmp_path, text, **options):
    (tmp_path / "gateway.toml").write_text(text)
    ended = command("check", tmp_path / "gateway.toml", **options)
    assert ended.returncode == 0, ended.stderr
    return tomllib.loads(text)


def test_a_draft_passes_reads_and_guards_what_has_an_amount(tmp_path):
    text = command("init", "--mcp", open_shop().url, "--name", "acme").stdout
    draft = checked(tmp_path, text)
    assert draft["mode"] == "observe"
    assert draft["upstreams"]["acme"]["pass"] == ["find_orders", "list_orders", "get_order"]
    assert {it["tool"]: it.get("key") for it in draft["upstreams"]["acme"]["recipes"]} == {
        "place_order": "reference",
        "order_to_measure": "reference",
        "order_abroad": "reference",
        "wire_money": None,
    }
    assert '# "cancel_order",' in text

    whole = checked(tmp_path, re.sub(r"^# (\w+ = )", r"\1", text, flags=re.M))
    assert whole["upstreams"]["acme"]["recipes"][0]["undo"][0]["tool"] == "cancel_order"


def test_every_page_is_read_with_the_token_and_a_servers_names_stay_text(tmp_path):
    odd = "x\"]\nmode = \"enforce\" # ''' é"
    cents = {"properties": {"Amount": {"type": "integer"}, "currency": {}, 'total"': {}}}
    pages = {
        None: {"tools": [{"name": f"get_{odd}"}, {"name": odd}], "nextCursor": "2"},
        "2": {
            "tools": [
                {"name": "*", "annotations": {"readOnlyHint": True}},
                {"name": "getaway"},
                {"name": "book", "inputSchema": {"properties": {"seats": {}, "unit_price": {}}}},
                {"name": f"pay {odd}", "inputSchema": cents},
            ]
        },
    }

    def answer(request):
        if dict(request.headers).get("authorization") != "Bearer s3cret":
            return 401, {}
        message = json.loads(request.body)
        result = pages[message["params"].get("cursor")] | {"supportedVersions": ["2026-07-28"]}
        return 200, {"jsonrpc": "2.0", "id": message["id"], "result": result}

    env = {"SHOP_TOKEN": "s3cret"}
    with (server := Server(answer)).running():
        text = command("init", "--mcp", server.url, "--token-env", "SHOP_TOKEN", env=env).stdout
        assert "HTTP 401" in command("init", "--mcp", server.url).stderr
    assert "s3cret" not in text
    upstream = checked(tmp_path, text, env=env)["upstreams"]["shop"]
    assert upstream["pass"] == [f"get_{odd}"]
    each, recipe = upstream["recipes"]
    assert each["hold"] == "times(money(args.unit_price, 'USD'), args.seats)"
    assert (recipe["tool"], recipe["hold"]) == (f"pay {odd}", "minor(args.Amount, args.currency)")


def test_an_agents_card_gives_a_draft(tmp_path):
    def answer(_):
        face = {"url": server.url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
        return 200, {"name": "Acme", "supportedInterfaces": [face], "skills": [{"id": "procure"}]}

    with (server := Server(answer)).running():
        draft = checked(tmp_path, command("init", "--a2a", server.url).stdout)
    assert draft["upstreams"]["shop"]["recipes"][0]["skill"] == "procure"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--mcp", "http://127.0.0.1:1/mcp"], "cannot connect"),
        (["--mcp", "127.0.0.1:1/mcp"], "for '--mcp <URL>': this is not an http://"),
        (["--", "./missing"], "cannot start ./missing"),
        (["--", "true"], "the server has exited"),
        (["--name", "a.b", "--", "true"], "only letters"),
        ([], "--mcp"),
    ],
)
def test_a_failure_says_why_and_drafts_nothing(arguments, words):
    ended = command("init", *arguments)
    assert ended.returncode and not ended.stdout
    assert words in ended.stderr
