"""Who gets in, what they may do, and what a forged request gets."""

import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from consoles import decide, hidden_fields, open_hold
from gateways import ROOT, Gateway, command, until, whole
from playwright.sync_api import expect
from shop import Shop

PAGES = """/ /holds /holds.csv /hold /review /budgets /budget /journal /journal.csv /journal.jsonl
/observed"""

TEAM = """
[console.oidc]
issuer = "ISSUER"
client_id = "console"
client_secret = { file = "secret" }
scope = "openid email groups"
view = ["*@buyer.example"]
approve = ["Ann@buyer.example", "unverified@buyer.example"]
rule = ["group:finance"]
"""


def stranger(url):
    return httpx.Client(base_url=url, trust_env=False, timeout=60)


def test_nobody_gets_in_without_signing_in(console):
    link = console.link.rpartition("=")[2]
    port = console.url.rpartition(":")[2]
    for headers in [{}, {"Cookie": f"holdback_session_{port}={link}"}]:
        for path in PAGES.split():
            assert stranger(console.url).get(path, headers=headers).status_code == 401, path
        for path in ("/act", "/budget", "/sign-out"):
            assert stranger(console.url).post(path, headers=headers).status_code == 401, path


def test_a_link_works_once_however_many_race_and_looking_does_not_spend_it(console):
    assert stranger(console.url).get(console.link).status_code == 200
    form = {"pass": console.link.rpartition("=")[2], "name": "Ann"}
    with ThreadPoolExecutor(8) as threads:
        tries = [
            threads.submit(stranger(console.url).post, "/welcome", data=form) for _ in range(8)
        ]
    assert sorted(it.result().status_code for it in tries) == [303] + [403] * 7
    assert form["pass"].encode() not in b"".join(
        it.read_bytes() for it in console.directory.glob("holds.db*")
    )

    listen = console.url.removeprefix("http://")
    printed = command(
        "console", "--link", "--store", "holds.db", "--listen", listen, cwd=console.directory
    )
    console.link = printed.stdout.split()[-1]
    assert console.client().get("/").status_code == 200


def test_a_session_outlives_a_restart_and_not_a_sign_out(console):
    client = console.client()
    cookies = dict(client.cookies)
    console.kill()
    console.start(port=console.url.rpartition(":")[2])
    client = stranger(console.url)
    client.cookies = cookies
    assert (
        client.post("/sign-out", data=hidden_fields(client.get("/").text, "/sign-out")).status_code
        == 303
    )
    client.cookies = cookies
    assert client.get("/").status_code == 401


def test_a_forged_or_cross_site_request_changes_nothing(console):
    client = console.client()
    review = client.get("/review", params={"action": "deny", "hold": console.hold("3D printer").id})
    assert "frame-ancestors 'none'" in review.headers["content-security-policy"]
    form = hidden_fields(review.text, "/act") | {"reason": "no"}
    for changes, headers in [
        ({"form": ""}, {}),
        ({"form": "A" * 43}, {}),
        ({}, {"Origin": "http://127.0.0.1:1"}),
        ({}, {"Origin": "null"}),
        ({}, {"Sec-Fetch-Site": "same-site"}),
    ]:
        assert client.post("/act", data=form | changes, headers=headers).status_code == 403
    assert client.get("/act", params=form).status_code == 404
    assert client.post("/act", data=form | {"reason": "x" * 300_000}).status_code == 400
    assert console.hold("3D printer").reason is None

    assert client.post("/act", data=form, headers={"Origin": console.url}).status_code == 303
    assert console.hold("3D printer").reason == "never_started"


def test_beside_the_proxy_a_callers_token_opens_nothing_and_an_approval_lets_its_call_go(
    tmp_path, postgres_url
):
    top = '[console]\nlisten = "127.0.0.1:0"\n[callers.agent]\ntoken = { env = "TOKEN" }\n'
    bearer = {"Authorization": "Bearer the-agents-own-long-token"}
    with (shop := Shop()).running(), ThreadPoolExecutor() as thread:
        config = shop.config(top=top).replace(
            '"500.00 USD"', '"500.00 USD"\napproval_over = "10.00 USD"'
        )
        gateway = Gateway(
            config, tmp_path, store=postgres_url, env={"TOKEN": "the-agents-own-long-token"}
        ).start()
        try:
            url, _, secret = gateway.output.split()[-1].partition("/welcome?pass=")
            client = stranger(url)
            assert client.get("/", headers=bearer).status_code == 401
            client.post("/welcome", data={"pass": secret, "name": "Ann"})
            for path in ("/", "/holds", "/budgets", "/budget?name=agents", "/journal", "/observed"):
                assert client.get(path).status_code == 200, path
            assert "Nothing needs you" in client.get("/").text

            order = {"headers": bearer, "json": {"item": "desk", "total": "40.00"}}
            call = thread.submit(gateway.request, "POST", "/shop/orders", **order)
            id = until(lambda: client.get("/holds.csv").text.splitlines()[1:])[0].split('"')[1]
            assert shop.orders == []
            review = client.get("/review", params={"action": "approve", "hold": id})
            assert client.post("/act", data=hidden_fields(review.text, "/act")).status_code == 303
            if not call.result().is_success:  # It gave up waiting first.
                gateway.request("POST", "/shop/orders", **order).raise_for_status()
            assert len(shop.orders) == 1
        finally:
            gateway.kill()


@pytest.fixture
def team(start_console, tmp_path):
    """A console whose people sign in at a real OpenID provider."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    script = [
        "node",
        ROOT / "scripts/oauth-server/sign-in.js",
        f"http://127.0.0.1:{port}/signed-in",
    ]
    with subprocess.Popen(
        script, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as issuer:
        url = next(line for line in issuer.stdout if line.startswith("http://")).strip()
        (tmp_path / "secret").write_text("100%+secret: yes\n")
        (tmp_path / "team.toml").write_text(whole(TEAM.replace("ISSUER", url)))
        yield start_console("team.toml", port=port)


def sign_in_as(page, url, email):
    page.goto(url)
    page.get_by_role("link", name="Sign in with your organisation").click()
    page.get_by_label("Email").fill(email)
    page.keyboard.press("Enter")
    page.wait_for_url(lambda it: "/interaction/" not in it)
    return page


def test_a_team_signs_in_with_openid_connect_and_each_has_their_own_rights(team, new_page):
    chairs = f"{team.url}/hold?id={team.hold('40 office chairs').id}"
    viewer = sign_in_as(new_page(), chairs, "joe@buyer.example")
    expect(viewer.get_by_role("heading", level=1)).to_have_text("40 office chairs")
    expect(viewer.locator("main").get_by_role("button")).to_have_count(0)

    ann = sign_in_as(new_page(), chairs, "ann@buyer.example")
    expect(ann.locator("main").get_by_role("button")).to_have_text(["Approve…", "Deny…"])
    ann.get_by_role("button", name="Approve…").click()
    approval = hidden_fields(ann.content(), "/act") | {"reason": "mine"}
    for page, path, form in [
        (viewer, "/act", approval),
        (ann, "/act", approval | {"action": "revoke"}),
        (ann, "/budget", {"name": "company", "frozen": "true", "reason": "mine"}),
    ]:
        own = hidden_fields(page.content(), "/sign-out")
        refusal = page.request.post(team.url + path, form=form | own)
        assert (refusal.status, "for the people who may" in refusal.text()) == (403, True)
    ann.goto(chairs)
    decide(ann, "Approve")

    treasurer = sign_in_as(new_page(), team.url, "treasurer@elsewhere.example")
    open_hold(treasurer, team, "Conference hall")
    decide(treasurer, "Rule it undone")
    assert [it.by for it in team.journal()[-2:]] == [
        "ann@buyer.example",
        "treasurer@elsewhere.example",
    ]


def test_the_provider_does_not_let_in_a_stranger_or_another_browsers_sign_in(team, new_page):
    for email in ("eve@notbuyer.example", "unverified@buyer.example"):
        page = sign_in_as(new_page(), team.url, email)
        expect(page.get_by_role("alert")).to_contain_text("not among the people")
        assert page.goto(team.url).status == 401

    client = stranger(team.url)
    assert client.get("/sign-in").status_code == 303
    assert client.get("/signed-in?code=theirs&state=theirs").status_code == 403

    page = new_page()
    page.goto(f"{team.url}/sign-in?then=@127.0.0.1:1/")
    page.get_by_label("Email").fill("ann@buyer.example")
    page.keyboard.press("Enter")
    expect(page).to_have_url(f"{team.url}/")


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ('[console]\nlisten = "0.0.0.0:7301"', "speaks no TLS"),
        ('[console]\npublic_url = "http://holds.example"', "has to be https"),
        ('[console]\nlisen = "127.0.0.1:1"', "unknown field `lisen`"),
        (TEAM.replace("ISSUER", "http://id.example"), "has to be https"),
        (TEAM.replace("ISSUER", "https://id.example").replace("openid ", ""), "include openid"),
        (TEAM.replace("ISSUER", "https://id.example").replace("group:", ""), "is none of"),
        (
            '[console.alerts]\nurl = "https://chat.example"\nsecret = { file = "secret" }',
            "at least 24 bytes",
        ),
        (
            '[console.alerts]\nurl = "https://chat.example"\nsecret = "written out"',
            "keep secrets out",
        ),
    ],
)
def test_an_unsafe_configuration_is_refused(tmp_path, table, words):
    (tmp_path / "secret").write_text("c2hvcnQ=")
    (tmp_path / "gateway.toml").write_text(whole(table))
    checked = command("check", tmp_path / "gateway.toml")
    assert checked.returncode == 1
    assert words in checked.stderr


def test_the_manuals_configuration_is_sound():
    env = {"OIDC_SECRET": "s", "SLACK_URL": "https://chat.example", "ALERT_SECRET": "s" * 32}
    checked = command("check", ROOT / "examples/console/team.toml", env=env)
    assert checked.returncode == 0, checked.stderr
