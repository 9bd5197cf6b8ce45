"""Revoking the work's token, against oidc-provider, and the snippets of docs/authority.md."""

import asyncio
import json
import os
import subprocess
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import parse_qs, quote

import httpx
import jwt
import pytest
from fastmcp.server.auth import AccessToken, TokenVerifier
from shop import Shop
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from stock_agent import serve
from test_mcp import CHAIRS, hosting, supplier_of

import holdback
import holdback.mcp
from holdback.testing import FakeClock

SERVER = Path(__file__).resolve().parents[3] / "scripts/oauth-server/server.js"
CLIENT = holdback.OAuthClient("buyer", "buyer: 100%+secret")


class Issuer:
    def __init__(self, url):
        self.url = url
        self.revocation, self.introspection = (
            f"{url}/token/{name}" for name in ("revocation", "introspection")
        )
        self.http = httpx.Client(auth=(CLIENT.id, quote(CLIENT.secret)), timeout=60)

    def mint(self, **form):
        form |= {"grant_type": "client_credentials", "scope": "orders"}
        return self.http.post(f"{self.url}/token", data=form).json()["access_token"]

    def is_active(self, token):
        return self.http.post(self.introspection, data={"token": token}).json()["active"]

    def authority(self, *surfaces, **terms):
        own = holdback.Surface("issuer", introspection_endpoint=self.introspection)
        return holdback.Authority(self.revocation, surfaces or [own], probe_every=0.25, **terms)


@pytest.fixture(scope="module")
def issuer():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["node", SERVER], **pipes) as server:
        url = next((line.strip() for line in server.stdout if line.startswith("http")), None)
        assert url, "the OAuth server did not start: `make test` installs it"
        issuer = Issuer(url)
        with issuer.http:
            yield issuer


@pytest.fixture
async def agent(stock_agent, issuer):
    """An agent that introspects every caller's token."""

    async def guarded(scope, receive, send):
        app = agent.app if issuer.is_active(bearer(scope)) else Response(status_code=401)
        await app(scope, receive, send)

    agent = await stock_agent()
    agent.slow.add("40 chairs")
    agent.fault = guarded
    return agent


def bearer(scope):
    return Request(scope).headers["authorization"].removeprefix("Bearer ")


def resource(accepts):
    async def app(scope, receive, send):
        await Response(status_code=200 if accepts(bearer(scope)) else 401)(scope, receive, send)

    return serve(app)


async def delegate(gate, agent, authority, **credentials):
    acme = await gate.connect(agent.url, **{"client": CLIENT} | credentials)
    return await acme.delegate("40 chairs", hold="1250.00 USD", authority=authority)


async def events(order):
    return [record.event for record in await order.records()]


async def failed(order, words):
    return words in ((await order.refresh()).last_error or "")


async def test_the_guides_example(new_gate, agent, issuer, store_location):
    gate, url, secret = new_gate(store_location), agent.url, CLIENT.secret
    work_token, owner_token = issuer.mint(), issuer.mint()
    async with resource(issuer.is_active) as erp, gate.running():
        client = holdback.OAuthClient("buyer", secret)
        acme = await gate.connect(url, token=work_token, control_token=owner_token, client=client)
        authority = holdback.Authority(
            revocation_endpoint=f"{issuer.url}/token/revocation",
            surfaces=[
                holdback.Surface("api", introspection_endpoint=f"{issuer.url}/token/introspection"),
                holdback.Surface("erp", probe_url=f"{erp}/whoami", cache_window=1),
            ],
        )
        order = await acme.delegate("40 chairs", hold="1250.00 USD", authority=authority)
        await order.revoke()
        await order.settled(timeout=60)  # The order is undone, and the money is free.
        await order.denied(timeout=60)  # No new call gets in.

    assert (order.view.reason, order.view.authority) == ("compensated", "denied")
    assert not issuer.is_active(work_token)
    assert issuer.is_active(owner_token)


@pytest.mark.parametrize("revision", ["2026-07-28", "2025-11-25"])
async def test_over_mcp(new_gate, issuer, tmp_path, until, revision):
    class Introspecting(TokenVerifier):
        async def verify_token(self, token):
            caller = AccessToken(token=token, client_id="https://buyer.example", scopes=[])
            return caller if issuer.is_active(token) else None

    gate, shop, token = new_gate(), Shop(tmp_path, trust_message=False), issuer.mint()
    server = supplier_of(shop.ledger, shop.place, auth=Introspecting())
    async with shop.running(), hosting(server) as url, gate.running():
        credentials = {"token": token, "control_token": issuer.mint(), "client": CLIENT}
        acme = await holdback.mcp.connect(gate, url, revision=revision, **credentials)
        shop.may_land.clear()
        terms = {"hold": "1250.00 USD", "id": "d-1", "authority": issuer.authority()}
        sending = asyncio.create_task(acme.delegate(CHAIRS, **terms))
        await until(shop.in_flight.is_set)
        order = await gate.get("d-1")
        await order.revoke()
        assert ((await order.denied(60)).held, issuer.is_active(token)) == (125000, False)

        await sending
        await until(lambda: "fenced" in shop.events)
        shop.may_land.set()
        await order.retry()
        assert ((await order.settled(60)).reason, shop.log) == ("compensated", ["placed", "voided"])


async def test_a_denial_frees_no_money(new_gate, agent, issuer, tmp_path):
    agent.undone = False
    token, control = issuer.mint(), issuer.mint()
    gate = new_gate()
    order = await delegate(gate, agent, issuer.authority(), token=token, control_token=control)
    assert order.view.authority == "granted"

    await order.revoke()
    assert (await order.denied(60)).held == 125000

    agent.undone = True
    await order.retry()
    assert (await order.settled(60)).reason == "compensated"
    await gate.close()
    stored = b"".join(file.read_bytes() for file in tmp_path.glob("holds.db*"))
    assert order.id.encode() in stored
    assert not [secret for secret in (token, control, CLIENT.secret) if secret.encode() in stored]


async def test_the_only_token_is_revoked_last(new_gate, agent, issuer, until):
    agent.undone = False
    gate, token = new_gate(), issuer.mint()
    async with gate.running():
        order = await delegate(gate, agent, issuer.authority(), token=token)
        await order.revoke()
        await order.result(60)
        with pytest.raises(TimeoutError, match="still granted"):
            await order.denied(0)
        assert issuer.is_active(token)

        agent.undone = True
        await order.retry()
        await until(lambda: not issuer.is_active(token))
        assert (await order.denied(60)).reason == "compensated"
        trail = await events(order)
        assert trail.index("closed") < trail.index("revocation_requested")


async def test_a_cache_lets_calls_in_after_the_issuer_has_revoked(new_gate, agent, issuer, until):
    token, cache, calls = issuer.mint(), {}, []

    def accepts(presented):
        if presented not in cache:
            cache[presented] = issuer.is_active(presented)
        calls.append(cache[presented])
        return calls[-1]

    gate = new_gate()
    async with resource(accepts) as url, gate.running():
        assert accepts(token)
        authority = issuer.authority(holdback.Surface("tool", probe_url=url))
        order = await delegate(gate, agent, authority, token=token)
        await order.revoke()
        await until(lambda: len(calls) > 2)
        assert not issuer.is_active(token)
        assert (await order.refresh()).authority == "revoking"

        cache.clear()
        await order.denied(60)
        (surface,) = (await order.timeline())["surfaces"]
        assert (surface["calls"], surface["calls_let_in"]) == (len(calls) - 1, sum(calls) - 1)


async def test_a_stated_cache_window_is_waited_out(new_gate, agent, issuer, until):
    async def refused():
        return "surface_refused" in await events(order)

    clock = FakeClock()
    gate = new_gate(clock=clock)
    api = holdback.Surface("api", introspection_endpoint=issuer.introspection, cache_window=300)
    async with gate.running():
        order = await delegate(gate, agent, issuer.authority(api), token=issuer.mint())
        await order.revoke()
        await until(refused)
        clock.advance(299)
        assert (await order.refresh()).authority == "revoking"
        clock.advance(1)
        assert (await order.refresh()).authority == "denied"


async def test_a_jwt_cannot_be_revoked_and_is_denied_by_its_expiry(new_gate, stock_agent, issuer):
    token = issuer.mint(resource="urn:jwt:600")
    expiry = jwt.decode(token, options={"verify_signature": False})["exp"]
    clock = FakeClock(int(time.time() * 1000))
    gate = new_gate(clock=clock)
    agent = await stock_agent()
    agent.slow.add("40 chairs")
    async with resource(lambda _: clock.now() < expiry * 1000) as url, gate.running():
        authority = holdback.Authority(
            issuer.revocation,
            [holdback.Surface("tool", probe_url=url)],
            expires_at=datetime.fromtimestamp(expiry, UTC),
        )
        order = await delegate(gate, agent, authority, token=token)
        await order.revoke()
        async with asyncio.timeout(60):
            while not any(it["calls_let_in"] for it in (await order.timeline())["surfaces"]):
                await asyncio.sleep(0.02)
        assert (await order.refresh()).authority == "revoking"
        assert await failed(order, "revoke_token: HTTP 400")

        clock.advance(600)
        await order.denied()
        (surface,) = (await order.timeline())["surfaces"]
        assert surface["deny_effective_at"] >= surface["deny_bound_at"] == expiry * 1000
        assert (await events(order)).count("revocation_requested") == 1


async def test_a_callback_cannot_replace_the_token_that_was_sent(new_gate, agent, issuer):
    minted = []

    def fresh():
        minted.append(issuer.mint())
        return {"access_token": minted[-1], "token_type": "Bearer", "scope": "orders"}

    order = await delegate(new_gate(), agent, issuer.authority(), token=fresh)
    await order.revoke()
    await order.denied(60)

    (token,) = minted
    assert {request["authorization"] for request in agent.requests} == {f"Bearer {token}"}
    assert not issuer.is_active(token)


async def test_after_a_restart_only_the_sent_token_is_revoked(new_gate, agent, issuer, until):
    gate, authority, client, vault = new_gate(), issuer.authority(), CLIENT, {}
    work_token, owner_token = issuer.mint(), issuer.mint()
    acme = await gate.connect(agent.url, token=work_token, control_token=owner_token, client=client)

    id = str(uuid.uuid4())
    vault[id] = work_token  # Before the work leaves.
    await acme.delegate("40 chairs", hold="1250.00 USD", id=id, authority=authority)

    def credentials(peer):
        sent_token = vault.get(peer.delegation)
        return holdback.Credentials(control_token=owner_token, client=client, sent_token=sent_token)

    await gate.close()
    other = issuer.mint()
    forgetful = new_gate(credentials=lambda _: holdback.Credentials(other, client=client))
    await forgetful.connect(agent.url, token=other, client=client)
    async with forgetful.running():
        order = await forgetful.get(id)
        await order.revoke()
        assert (await order.settled(60)).reason == "compensated"
        await order.retry()
        await until(lambda: failed(order, "Credentials.sent_token"))
        assert order.view.authority == "revoking"
        assert issuer.is_active(other) and issuer.is_active(work_token)

    restarted = new_gate(credentials=credentials)
    async with restarted.running():
        await (await restarted.get(id)).denied(60)
    assert not issuer.is_active(work_token)
    assert issuer.is_active(other) and issuer.is_active(owner_token)


async def test_a_refused_client_is_no_denial(new_gate, agent, issuer, until):
    gate, token = new_gate(), issuer.mint()
    wrong = holdback.OAuthClient("buyer", "wrong")
    async with gate.running():
        order = await delegate(gate, agent, issuer.authority(), token=token, client=wrong)
        await order.revoke()
        await until(lambda: failed(order, "probe:issuer: HTTP 401"))
    assert order.view.authority == "revoking"
    assert issuer.is_active(token)


async def test_the_issuer_is_sent_nothing_of_the_suppliers(new_gate, agent, issuer):
    seen = []

    async def app(scope, receive, send):
        request = Request(scope, receive)
        seen.append((request.headers.keys(), parse_qs((await request.body()).decode())))
        await JSONResponse({"active": False})(scope, receive, send)

    token = issuer.mint()
    async with serve(app) as url, httpx.AsyncClient(headers={"X-Api-Key": "k"}) as http:
        authority = holdback.Authority(url, [holdback.Surface("api", introspection_endpoint=url)])
        public = {"token": f"Bearer {token}\r\n", "client": holdback.OAuthClient("a&b")}
        order = await delegate(new_gate(), agent, authority, http=http, **public)
        await order.revoke()
        await order.denied(60)

    assert len(seen) >= 2
    for headers, form in seen:
        assert not {"authorization", "x-api-key"} & set(headers)
        assert form == {"token_type_hint": ["access_token"], "token": [token], "client_id": ["a&b"]}


@pytest.mark.parametrize(
    ("credentials", "terms", "cause"),
    [
        ({}, {}, "connect with token= and client="),
        ({"token": "t", "client": None}, {}, "connect with token= and client="),
        ({"token": "t", "control_token": "Bearer t"}, {}, "control token is the work's token"),
        ({"token": "t"}, {"expires_at": datetime(2040, 1, 1)}, "expires_at .* time zone"),
    ],
)
async def test_what_could_not_be_revoked_is_not_sent(
    new_gate, agent, issuer, credentials, terms, cause
):
    gate = new_gate()
    with pytest.raises(holdback.InvalidInput, match=cause):
        await delegate(gate, agent, issuer.authority(**terms), **credentials)
    assert (await gate.holds(), agent.requests) == ([], [])


@pytest.mark.parametrize("tracked", [True, False])
async def test_a_denial_that_cannot_come_is_not_waited_for(new_gate, agent, issuer, tracked):
    agent.finish.set()
    authority = issuer.authority() if tracked else None
    order = await delegate(new_gate(), agent, authority, token=issuer.mint())
    with pytest.raises(holdback.NotAllowed, match="token is not revoked"):
        await order.denied(60)


@pytest.mark.skipif(not os.environ.get("HOLDBACK_SHARED"), reason="HOLDBACK_SHARED is not set")
async def test_captured_answers(new_gate, stock_agent, until):
    files = (Path(os.environ["HOLDBACK_SHARED"]) / "wire/oauth").glob("*.json")
    captures = [json.loads(file.read_text()) for file in sorted(files)]
    revocations, introspections = (
        [it["response"] for it in captures if it["request"]["path"].endswith(name)]
        for name in ("revocation", "introspection")
    )
    assert revocations and introspections
    agent = await stock_agent()
    agent.slow.add("40 chairs")

    for revocation in revocations:
        for introspection in introspections:
            await replay(new_gate(), agent, revocation, introspection, until)


async def replay(gate, agent, revocation, introspection, until):
    asked = []

    async def app(scope, receive, send):
        asked.append(scope["path"])
        answer = revocation if scope["path"] == "/revoke" else introspection
        body = "" if answer["body"] is None else json.dumps(answer["body"])
        await Response(body, answer["status"])(scope, receive, send)

    async with serve(app) as url, gate.running():
        surface = holdback.Surface("api", introspection_endpoint=f"{url}/ask")
        authority = holdback.Authority(f"{url}/revoke", [surface], probe_every=0.01)
        order = await delegate(gate, agent, authority, token="t")
        await order.revoke()
        if introspection["body"].get("active") is False:
            await order.denied(60)
        else:
            await until(lambda: asked.count("/ask") > 1)
            assert (await order.refresh()).authority == "revoking"
            # So that the next gate's worker has nothing to resume.
            introspection = {"status": 200, "body": {"active": False}}
            await order.denied(60)
    assert asked.count("/revoke") == 1
