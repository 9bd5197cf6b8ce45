"""The configurations and commands of the gateway's guides, on real servers."""

import re
import shlex

from agent import order, settled
from gateways import ROOT, command, until
from mcp_support import open_shop


def test_the_guide_leads_from_a_file_to_a_running_gateway(start_gateway, tmp_path):
    guide = (ROOT / "docs/gateway.md").read_text()
    shop = open_shop()
    config = re.search(r"```toml\n(.*?)```", guide, re.S)[1]
    config = config.replace("http://127.0.0.1:9000/mcp", shop.url).replace(":7300", ":0")
    (tmp_path / "gateway.toml").write_text(config)

    for line in "".join(re.findall(r"```sh\n(.*?)```", guide, re.S)).splitlines():
        program, *arguments = shlex.split(line)
        assert program == "holdback-gateway"
        if arguments == ["run", "gateway.toml"]:
            assert start_gateway(config).request("GET", "/healthz").status_code == 200
        else:
            ended = command(*arguments, cwd=tmp_path)
            assert ended.returncode == 0, ended.stdout + ended.stderr
    assert [order["status"] for order in shop.orders] == ["cancelled"]


def test_the_recipe_for_an_http_api(start_gateway, shop):
    guide = (ROOT / "docs/gateway-http.md").read_text()
    config = re.search(r"```toml\n(.*?)```", guide, re.S)[1]
    gateway = start_gateway(config.replace("https://shop.example", shop.url))
    pens = {"item": "pen", "unit_price": 1.1, "quantity": 3, "total": "3.30"}

    first, retry = (order(gateway, pens, headers={"Idempotency-Key": "mine"}) for _ in range(2))
    assert (first.status_code, retry.json()) == (201, first.json())
    shop.fail("POST /orders", (409, {"error": "sold out"}), "lose answer")
    assert order(gateway, pens | {"item": "quill"}).status_code == 409
    assert order(gateway, pens | {"item": "pencil"}).json()["item"] == "pencil"
    assert settled(gateway)["spent"] == shop.owed() == 660

    gateway.request("POST", f"/shop/orders/{first.json()['id']}/cancel")
    until(lambda: gateway.budget("agents")["spent"] == shop.owed() == 330, "the credit")
