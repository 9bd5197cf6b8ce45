"""Who may call the gateway, and the credentials that only it holds."""

import base64
import json
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from agent import CHAIRS, code, order, settled
from gateways import until
from shop import Server

import holdback

TOKENS = {"ANN": "ann-0123456789abcdef", "BOB": "bob-0123456789abcdef"}
CALLERS = """
[callers.ann]
token = { env = "ANN" }
budget = "ann"
[callers.bob]
token = { env = "BOB" }
upstreams = ["shop"]
[budgets.ann]
limit = "130.00 USD"
[upstreams.other]
http = "SHOP"
"""
ANN, BOB = ({"Authorization": f"Bearer {it}"} for it in TOKENS.values())


def operate(gateway, *arguments):
    """Runs the `holdback` command on the gateway's store."""
    program = [sys.executable, "-c", "import holdback._cli as it, sys; sys.exit(it.main())"]
    subprocess.run([*program, "--store", gateway.store, *arguments], check=True)


def test_without_tokens_a_web_page_cannot_call(start_gateway, shop):
    gateway = start_gateway(shop.config())
    for foreign in (
        {"Host": "rebound.example"},
        {"Host": "localhost.rebound.example"},
        {"Origin": "https://page.example"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ):
        assert order(gateway, headers=foreign).status_code == 403
    assert shop.requests == []
    assert order(gateway, headers={"Host": "localhost:1", "Origin": "http://[::1]:3"}).is_success


def test_callers_have_their_own_upstreams_budgets_and_results(start_gateway, shop):
    gateway = start_gateway(shop.config(CALLERS.replace("SHOP", shop.url)), env=TOKENS)
    for wrong in ({}, {"Authorization": "Bearer ann"}, {"Authorization": "Bearer"}):
        assert order(gateway, headers=wrong).status_code == 401
    assert order(gateway, headers=ANN | {"Origin": "https://page.example"}).status_code == 403
    assert gateway.request("GET", "/metrics").status_code == 401
    assert gateway.request("GET", "/healthz").status_code == 200
    assert gateway.request("GET", "/other/orders", headers=BOB).status_code == 404
    assert gateway.request("GET", "/other/orders", auth=(TOKENS["ANN"], "")).status_code == 200

    same = CHAIRS | {"reference": "req-1"}
    assert [order(gateway, same, headers=it).json()["id"] for it in (ANN, BOB)] == [
        "order-1",
        "order-2",
    ]
    assert code(order(gateway, {"total": 10}, headers=ANN)) == "over_budget"
    assert order(gateway, {"total": 10}, headers=BOB).is_success
    assert not gateway.request("POST", "/shop/orders/order-1/cancel", headers=BOB).is_success
    assert len(shop.standing()) == 3
    assert all("Authorization" not in it.headers for it in shop.requests)


def test_the_upstream_gets_the_gateways_credentials_and_the_log_none(start_gateway, shop, tmp_path):
    (tmp_path / "token.txt").write_bytes("\ufeffsecret-token\r\n".encode())
    credentials = 'token = { file = "token.txt" }\nheaders = { Shop-Key = { env = "SHOP_KEY" } }'
    gateway = start_gateway(shop.config(upstream=credentials), env={"SHOP_KEY": "secret-key"})
    mine = {"Authorization": "Bearer secret-agents", "Shop-Key": "secret-agents"}
    for args in ({"total": 5}, {"total": 5}, {"total": "secret-amount"}, {"total": 900}):
        order(gateway, args | {"item": "secret-item", "reference": "secret-own-key"}, headers=mine)
    gateway.request("POST", "/shop/secret-path?secret-query")
    shop.fail("GET /orders/order-1", (500, {"error": "secret-answer"}))
    gateway.request("POST", "/shop/orders/order-1/cancel")
    until(lambda: gateway.budget("agents")["spent"] == 0, "the credit")

    shown = {(it.headers["Authorization"], *it.headers.get_all("Shop-Key")) for it in shop.requests}
    assert shown == {("Bearer secret-token", "secret-key")}
    outcomes = [it["outcome"] for it in gateway.logged("call")]
    assert outcomes[:5] == ["sent", "replayed", "key_reused", "key_reused", "no_recipe"]
    assert "secret" not in gateway.log + json.dumps(gateway.metrics())


def test_an_oauth_token_is_kept_until_it_is_refused(start_gateway, shop):
    issuer = Server(lambda _: (200, {"access_token": f"t{len(issuer.requests)}", "expires_in": 99}))
    client = 'client_id = "a b", client_secret = { env = "SECRET" }, scope = "orders"'
    oauth = f'oauth = {{ token_url = "{issuer.url}/token", {client} }}'
    with issuer.running():
        gateway = start_gateway(shop.config(upstream=oauth), env={"SECRET": "s:1"})
        shop.fail("POST /orders", None, (401, {}))
        statuses = [order(gateway, {"total": it}).status_code for it in (1, 2, 2)]

        shop.fail("POST /orders", (401, {}))
        issuer.answer = lambda _: (400, {"error": "invalid_client"})
        order(gateway, {"total": 3})
        unsent = order(gateway, {"total": 3})

    assert statuses == [201, 401, 201]
    assert [it.headers["Authorization"][7:] for it in shop.requests] == ["t1", "t1", "t2", "t2"]
    grant = issuer.requests[0]
    assert grant.args == {"grant_type": "client_credentials", "scope": "orders"}
    assert base64.b64decode(grant.headers["Authorization"][6:]) == b"a+b:s%3A1"
    assert (code(unsent), settled(gateway)["spent"]) == ("not_started", 300)


@pytest.mark.parametrize(("kind", "status"), [("bearer", 201), ("DPoP", 503)])
def test_only_a_bearer_token_is_sent_as_one(start_gateway, shop, kind, status):
    issuer = Server(lambda _: (200, {"access_token": "t", "token_type": kind}))
    client = f'token_url = "{issuer.url}", client_id = "a", client_secret = {{ env = "SECRET" }}'
    with issuer.running():
        config = shop.config('timeout = "1s"', upstream=f"oauth = {{ {client} }}")
        answer = order(start_gateway(config, env={"SECRET": "s"}))
    assert (answer.status_code, len(shop.requests)) == (status, status == 201)


@pytest.mark.parametrize(
    ("store", "made_by"), [("sqlite", "keygen"), ("postgres", "gateway")], indirect=["store"]
)
def test_the_command_rules_with_the_gateways_key(start_gateway, shop, store, tmp_path, made_by):
    key = tmp_path / "oversight.jwk"
    if made_by == "keygen":
        holdback.SigningKey.generate("ES256").save(key)
    gateway = start_gateway(shop.config(), store=store)
    shop.fail("POST /orders", "lose request")
    refusal = order(gateway).json()["error"]
    assert "a person has to" in refusal["message"]

    id = refusal["holdback"]["delegation"]
    ruling = ["rule", id, "write_off", "--key", key, "--reason", "the shop is silent"]
    operate(gateway, *ruling)
    assert settled(gateway)["written_off"] == 12050
    assert stat.S_IMODE(key.stat().st_mode) == 0o600


def test_a_large_call_is_sent_only_once_a_person_approves(start_gateway, shop):
    config = shop.config().replace('"500.00 USD"', '"500.00 USD"\napproval_over = "100.00 USD"')
    gateway = start_gateway(config)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(order, gateway)
        [hold] = until(gateway.holds)
        assert (hold["held"], shop.requests) == (12050, [])
        operate(gateway, "approve", hold["id"], "--key", gateway.oversight_key, "--by", "dana")
    # On a slow machine the first call has stopped waiting by now.
    answer = waiting.result() if waiting.result().is_success else order(gateway)

    assert [answer.json()] == shop.orders
