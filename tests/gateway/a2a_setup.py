"""A gateway in front of the shop, and requests written by hand."""

import subprocess
import uuid
from pathlib import Path
from typing import Any

from a2a_shop import Shop
from gateways import ROOT, Gateway, until

CALLERS = """
[callers.ann]
token = { env = "ANN" }
[callers.bob]
token = { env = "BOB" }
"""
TOKENS = {"ANN": "ann-0123456789abcdef0123456789", "BOB": "bob-0123456789abcdef0123456789"}


def config(shop: Shop, *, agent: str = "", top: str = "", recipe: str = "") -> str:
    """Each message holds 20.00 USD, and each order costs 12.50."""
    return f"""{top}
[budgets.agents]
limit = "500.00 USD"

[upstreams.orders]
http = "{shop.url}/api"

[upstreams.shop]
a2a = "{agent or shop.url}"
pass = ["args.text.startsWith('quote')", "args.text.startsWith('look')"]

[[upstreams.shop.recipes]]
name = "order"
when = "!args.text.matches('^(quote|look|forbidden)')"
budget = "agents"
hold = "money(has(args.data) ? args.data.total : 20, 'USD')"
key = "reference"
price = "money(order.total, 'USD')"
lease = "1s"
{recipe}

[upstreams.shop.recipes.find]
upstream = "orders"
request = "GET /orders"
args = "{{'reference': key}}"
orders = "result.orders"

[[upstreams.shop.recipes.undo]]
upstream = "orders"
request = "DELETE /orders/{{order.id}}"

[upstreams.shop.recipes.verify]
upstream = "orders"
request = "GET /orders/{{order.id}}"
undone = "result.status == 'void'"
"""


def bearer(caller: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {TOKENS[caller.upper()]}"}


def money(gateway: Gateway) -> tuple[int, int]:
    """What is held, and what is spent."""
    [row] = gateway.rows(
        "SELECT COALESCE(SUM(held), 0) AS held, COALESCE(SUM(spent), 0) AS spent "
        "FROM holdback_delegations"
    )
    return int(row["held"]), int(row["spent"])


def settles(gateway: Gateway, spent: int) -> None:
    until(lambda: money(gateway) == (0, spent), f"{spent} to be spent, and nothing held")


def message(text: str, **more: Any) -> dict[str, Any]:
    return {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": [{"text": text}]} | more


def rpc(method: str, **params: Any) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": 7, "method": method, "params": params}


def post(gateway: Gateway, body: Any, path: str = "", **headers: str) -> Any:
    content = {"content": body} if isinstance(body, bytes | str) else {"json": body}
    headers = {"A2A-Version": "1.0", "Content-Type": "application/json"} | headers
    return gateway.request("POST", f"/shop{path}", headers=headers, **content)


def node(*arguments: str) -> subprocess.Popen[str]:
    """It runs in sdk/js, where Node finds the official SDK."""
    source = Path(__file__).with_name("a2a_peer.mjs").read_text()
    return subprocess.Popen(
        ["node", "--input-type=module", "--eval", source, *arguments],
        cwd=ROOT / "sdk/js",
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
