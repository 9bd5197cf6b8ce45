"""A configuration is checked whole, with the line of each fault, before anything starts."""

import re

import pytest
from agent import code, order
from gateways import ROOT, command

GOOD = """\
store = "holds.db"
delegator = "https://buyer.example"
listen = "127.0.0.1:7300"

[budgets.agents]
limit = "500.00 USD"
period = "month"

[upstreams.shop]                      # served at /shop
mcp = "http://127.0.0.1:9000/mcp"     # or: command = [...], a2a = URL, http = URL
pass = ["search_*", "get_order"]      # these spend nothing

[[upstreams.shop.recipes]]
name = "order"
tool = "place_order"                  # `when` narrows it by arguments
budget = "agents"
hold = "money(args.total, 'USD')"
key = "reference"                     # the argument in which the gateway puts its key
done = "order.status == 'placed'"
refused = "result.status == 'out_of_stock'"
price = "money(order.total, 'USD')"
ref = "order.id"
lease = "2m"
uncollected = "undo"
find = { tool = "find_orders", args = "{'reference': key}", orders = "result.orders" }
undo = [{ tool = "cancel_order", args = "{'id': order.id}", repeatable = true }]
verify = { tool = "get_order", args = "{'id': order.id}", undone = "result.status == 'cancelled'" }
"""
OAUTH_IN_CLEAR = """\
oauth = { token_url = "http://id.example", client_id = "us", client_secret = { env = "PATH" } }
"""
FIND = """find = { tool = "find_orders", args = "{'reference': key}", orders = "result.orders" }"""


@pytest.fixture
def check(tmp_path):
    def check(text, subcommand="check"):
        (tmp_path / "gateway.toml").write_bytes(text.encode())
        return command(subcommand, "gateway.toml", cwd=tmp_path, env={"EMPTY": " "})

    return check


@pytest.mark.parametrize("text", [GOOD, "\ufeff" + GOOD.replace("\n", "\r\n")], ids=["lf", "crlf"])
def test_a_good_one_is_valid_and_checking_makes_no_file(check, tmp_path, text):
    assert check(text).stdout == "gateway.toml is valid.\n"
    assert [it.name for it in tmp_path.iterdir()] == ["gateway.toml"]


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("lease", "leese", 23, "unknown field `leese`"),
        ("repeatable", "repeatible", 26, "unknown field `repeatible`"),
        ('"2m"', "120", 23, 'goes in quotes, as in "10s"'),
        ('["search_*", "get_order"]', '"get_order"', 11, "put it in [ ]"),
        ('budget = "agents"', "", 14, "counts against no budget"),
        ('key = "reference"', "", 14, "which is not sent"),
        ('"2m"', '"2 months"', 23, "not a duration"),
        ("args.total, 'USD')", "args.total, 'USD'", 17, "bad expression"),
        ("money(args", "mony(args", 17, "no function mony()"),
        ("money(args", "money(order", 17, "no `order` here: this expression has args"),
        ("money(args.total, 'USD')", "25", 17, "not an amount"),
        ('budget = "agents"', 'budget = "agent"', 16, 'no budget "agent"'),
        ('"500.00 USD"', '"1,250 USD"', 5, "one comma"),
        ('"month"', '"monthly"', 5, "monthly"),
        ('period = "month"', 'parent = "agents"', 5, "its own ancestor"),
        ("verify =", "# verify =", 14, "needs a `verify`"),
        (FIND, "", 14, "needs a `find`"),
        (', orders = "result.orders"', "", 25, "`find` needs `orders`"),
        ("orders =", "undone =", 25, "`find` has no `undone`"),
        ('tool = "find_orders"', 'upstream = "erp"', 25, 'no upstream "erp"'),
        ('tool = "place_order"', 'request = "POST /orders"', 14, "match a `tool`"),
        ("127.0.0.1:7300", "0.0.0.0:7300", 3, "anyone who reaches this address could spend"),
        ('"holds.db"', '":memory:"', 1, "outlive the process"),
        ('"holds.db"', '"mysql://me:hunter2@127.0.0.1/x"', 1, "postgresql:// URL"),
        ("http://127", "http://me:hunter2@127", 10, "`token` or `headers`"),
        ("pass =", 'token = "hunter2"\npass =', 11, "keep secrets out"),
        ("pass =", 'token = { env = "UNSET_HERE" }\npass =', 11, "UNSET_HERE is not set"),
        ("pass =", 'token = { env = "EMPTY" }\npass =', 11, "EMPTY is empty"),
        ("pass =", 'token = { file = "absent" }\npass =', 11, "cannot read"),
        ("pass =", OAUTH_IN_CLEAR + "pass =", 9, "has to be https"),
        ("pass =", 'http = "http://127.0.0.1:1"\npass =', 9, "only one of"),
        ("pass =", 'include = ["strype"]\npass =', 11, "stripe-payments"),
        ("upstreams.shop", "upstreams.metrics", 9, "cannot be healthz or metrics"),
    ],
)
def test_a_fault_has_its_line_and_no_secret(check, old, new, line, words):
    checked = check(GOOD.replace(old, new))

    assert checked.returncode == 1
    assert re.search(rf"^gateway.toml:{line}: .*{re.escape(words)}", checked.stderr, re.M)
    assert "hunter2" not in checked.stderr


def test_every_fault_is_told_with_its_own_file_and_nothing_starts(check, tmp_path):
    more = '\n[[recipes]]\nname = "order"\ntool = "x"\nhold = "1 USD"\nbudget = "agents"'
    (tmp_path / "more.toml").write_text(more)
    text = GOOD.replace("pass =", 'include = ["more.toml"]\npass =').replace("order.id", "ordr.id")
    ran = check(text, "run")

    places = [it.partition(": ")[0].rpartition("/")[2] for it in ran.stderr.splitlines()]
    assert places == ["gateway.toml:23", "gateway.toml:27", "gateway.toml:28", "more.toml:3"]
    assert ran.returncode == 1
    assert not (tmp_path / "holds.db").exists()


def test_checking_says_what_a_valid_file_leaves_unguarded(check):
    assert "has no recipe" in check(GOOD[: GOOD.index("[[upstreams")]).stdout
    unlimited = re.sub(r"(?m)^(\[budgets|budget|limit|period).*", "", GOOD)
    assert "puts no limit" in check(unlimited).stdout


@pytest.mark.parametrize(("top", "status"), [("", 403), ("require_budget = false\n", 201)])
def test_a_call_that_none_of_the_budgets_covers_is_refused(start_gateway, shop, top, status):
    config = shop.config(top=top).replace('budget = "agents"', "")
    config = config.replace("limit =", 'supplier = "https://other.example"\nlimit =')
    assert order(start_gateway(config)).status_code == status


def test_one_url_is_not_guarded_with_two_sets_of_credentials(check):
    second = GOOD[GOOD.index("[upstreams") :].replace(".shop", ".two").replace('"order"', '"two"')
    assert check(GOOD + second).returncode == 0
    checked = check(GOOD + second.replace("pass =", 'headers = { Account = "2" }\npass ='))
    assert checked.stderr.startswith(
        'gateway.toml:28: the upstreams "shop" and "two" guard one URL'
    )


def test_the_manual_names_every_key():
    manual = (ROOT / "docs/gateway-config.md").read_text()
    types = "".join(
        (ROOT / "gateway/src/config" / it).read_text() for it in ("mod.rs", "recipe.rs")
    )
    fields = re.findall(r"(serde\(.*(?:skip|rename).*\n)?    pub (\w+):", types)
    keys = {name for attribute, name in fields if not attribute}

    assert len(keys) > 60
    assert [it for it in sorted(keys) if not re.search(rf"`[\[\w.]*\b{it}\b", manual)] == []


AMOUNTS = [
    ("money(args.x, 'USD')", "0.29", 29),
    ("money(args.x, 'USD')", "1.1e1", 1100),
    ("money(args.x, 'usd')", '"12.500"', 1250),
    ("money(args.x, 'USD')", "90071992547409.91", 2**53 - 1),
    ("minor(args.x, 'usd')", '"1999"', 1999),
    ("money(args.x, 'JPY')", '"1200.00"', 1200),
    ("money(args.x, 'USDC')", "0.000001", 1),
    ("times(money(args.x, 'USD'), 3)", "0.1", 30),
    ("sum(args.x.map(it, times(money(it[0], 'USD'), it[1])))", "[[0.1, 1], [0.8, 0.25]]", 30),
    ("money({'small': 2, 'large': 9}[args.x], 'USD')", '"large"', 900),
    ("5.00 USD", "null", 500),
    ("money(args.x * 3.0, 'USD')", "0.1", None),
    ("sum([money(1, 'USD'), money(1, args.x)])", '"EUR"', None),
    ("minor(args.x, 'USD')", "19.5", None),
    ("money(size(args.x.map(a, args.x.map(b, 0))), 'USD')", str([0] * 400), None),
]


def test_amounts_are_exact_or_the_call_is_refused(start_gateway, shop):
    recipe = '[[upstreams.shop.recipes]]\nname = "r{0}"\nrequest = "POST /orders"\nhold = "{1}"\n'
    recipes = (
        recipe.format(n, hold) + f'when = "args.n == {n}"\n' for n, (hold, *_) in enumerate(AMOUNTS)
    )
    config = f'units.USDC = 6\n[upstreams.shop]\nhttp = "{shop.url}"\n' + "".join(recipes)
    gateway = start_gateway(config)

    for n, (hold, written, minor_units) in enumerate(AMOUNTS):
        headers = {"Content-Type": "application/json"}
        answer = order(
            gateway, None, content=f'{{"n": {n}, "x": {written}, "total": 0}}', headers=headers
        )
        if minor_units is None:
            assert code(answer) == "invalid", hold
        else:
            held = {it["id"]: it["amount"] for it in gateway.holds()}
            assert held.get(answer.headers.get("Holdback-Delegation")) == minor_units, answer.text
    assert "its loops visit more than 100000 items" in answer.text
