"""`check`, `doctor` and `keygen`: the subcommands that need no store."""

import base64
import functools
import json
import os
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest
from cli_support import EXTENSION, ROOT, arun, run

import holdback
from holdback.testing import FakeSupplier

CASES = json.loads((ROOT / "host-test/admission-cases.json").read_text())
SHARED = os.environ.get("HOLDBACK_SHARED")
INTERFACE = {"url": "https://a.example/rpc", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
SKILL = {"id": "work", "security": [{"oauth": ["write", "read"]}]}
CARD = {"name": "Agent", "supportedInterfaces": [INTERFACE], "skills": [SKILL]}


def jwt(claims):
    parts = (json.dumps({"alg": "RS256"}), json.dumps(claims), "signature")
    return ".".join(base64.urlsafe_b64encode(it.encode()).decode().rstrip("=") for it in parts)


@pytest.fixture
def write(tmp_path):
    def write(name, content, encoding="utf-8"):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["about"])
def test_admission_case(case, write):
    args = list(case["args"])
    if token := jwt(case["jwt"]) if "jwt" in case else case.get("token"):
        args += ["--token", write("token", token)]
    ran = run("check", write("card.json", case["card"]), *args, "--json")
    seen = ran.json | {"exit": ran.code}
    assert {name: seen[name] for name in case["expect"]} == case["expect"]


@pytest.mark.skipif(not SHARED, reason="HOLDBACK_SHARED does not name the public samples")
def test_each_public_card_gives_a_verdict_and_a_diagnosis():
    cards = sorted(Path(SHARED, "public/cards").glob("*.json"))
    assert cards
    for card in cards:
        ran = run("check", card, "--scopes", "", "--json")
        assert ran.code == (ran.json["verdict"] == "refused"), card
        ran = run("doctor", card, "--json")
        assert ran.code == (not ran.json["usable"]), card
        assert run("doctor", card).code == ran.code, card


def test_a_refusal_names_the_hop_and_both_remedies(write):
    other = CARD | {"skills": [{"id": "work"}], "name": "Other"}
    other["supportedInterfaces"] = [INTERFACE | {"url": "https://other.example/rpc"}]
    ran = run(
        *("check", write("card.json", CARD), "--skill", "work", "--scopes", "write"),
        *("--hop", "orchestrator=read write", "--hop", "planner=write"),
        *("--other", write("other.json", other)),
    )
    assert ran.code == 1
    assert 'read, which "planner" dropped at hop 2' in ran.out
    assert '"read write"' in ran.out
    assert "https://other.example" in ran.out


def test_repeated_and_optional_requirements_all_count(write):
    required = ("--require", "get=a", "--require", "get=b", "--require", "push=c")
    ran = run("check", write("card.json", CARD), "--scopes", "x", *required, "--json")
    assert ran.json["missing"] == ["a", "b", "c"]


def test_an_alias_stands_for_the_cards_scopes(write):
    args = ("check", write("card.json", CARD), "--skill", "work", "--scopes", "admin")
    assert run(*args).code == 1
    assert run(*args, "--alias", "admin=read", "--alias", "admin=write").out.startswith("covered")


def test_scopes_copied_from_a_web_page(write):
    ran = run("check", write("card.json", CARD), "--skill", "work", "--scopes", "read\xa0write\r")
    assert ran.out.startswith("covered")


def test_scopes_with_commas_are_refused_with_the_cause(write):
    ran = run("check", write("card.json", CARD), "--skill", "work", "--scopes", "read,write")
    assert ran.code == 1
    assert "separated by spaces" in ran.out


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(write, encoding):
    card = write("card.json", json.dumps(CARD, indent=2).replace("\n", "\r\n"), encoding)
    token = write("token", f"Bearer {jwt({'scope': 'write'})}\r\n", encoding)
    ran = run("check", card, "--skill", "work", "--token", token, "--json")
    assert (ran.code, ran.json["missing"]) == (1, ["read"])


def test_bad_input_names_its_cause(write, tmp_path):
    card = write("card.json", CARD)
    for args, cause in [
        ((tmp_path / "none.json", "--scopes", "a"), "No such file"),
        ((tmp_path, "--scopes", "a"), "directory"),
        ((write("latin.json", '{"name": "é"}', "latin-1"), "--scopes", "a"), "not UTF-8"),
        ((write("big.json", " " * (2 << 20)), "--scopes", "a"), "over the limit"),
        (("ftp://a.example/card.json", "--scopes", "a"), "https://"),
        ((card,), "--scopes"),
        ((card, "--scopes", "a", "--hop", "planner"), '"="'),
        ((card, "--scopes", "a", "--require", "cancle=a"), "cancle"),
    ]:
        ran = run("check", *args)
        assert (ran.code, ran.out) == (2, ""), args
        assert cause in ran.err


def test_a_token_given_in_place_of_its_file_is_not_echoed(write):
    token = jwt({"scope": "read"})
    ran = run("check", write("card.json", CARD), "--token", token, "--json")
    assert ran.code == 2
    assert token[:20] not in ran.out + ran.err


def test_a_cards_text_cannot_drive_the_terminal(write):
    evil = "x\x1b[2J\u202e\x9b"
    skill = {"id": evil, "security": [{"oauth": ["read\u202e"]}]}
    card = write("card.json", CARD | {"name": evil, "skills": [skill]})
    for args in (("doctor", card), ("check", card, "--skill", evil, "--scopes", "a")):
        for ran in (run(*args), run(*args, "--json")):
            assert ran.out
            assert (ran.out + ran.err).replace("\n", "").isprintable()


async def test_a_url_is_the_agents_or_its_cards():
    async with FakeSupplier(scopes=["order"]) as acme:
        for url in (acme.url, f"{acme.url}/", f"{acme.url}/.well-known/agent-card.json"):
            ran = await arun("check", url, "--skill", "procure", "--scopes", "read", "--json")
            assert (ran.code, ran.json["missing"]) == (1, ["order"])
        ran = await arun("check", f"{acme.url}/nobody", "--scopes", "read")
        assert ran.code == 2
        assert "no agent card" in ran.err


def test_a_card_may_live_at_any_path_and_other_json_is_no_card(write, tmp_path):
    write("card", CARD)
    write("health", {"status": "ok"})
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url, flags = f"http://127.0.0.1:{server.server_port}", ("--skill", "work", "--scopes", "a")
        card, health = run("check", f"{url}/card", *flags), run("check", f"{url}/health", *flags)
        server.shutdown()
    assert (card.code, health.code) == (1, 2)
    assert "no agent card" in health.err


@pytest.fixture
def site():
    """Gives a server's URL, and its pages by path. Those under /private need the token `t0k`."""
    pages = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            is_locked = "private" in self.path and self.headers["Authorization"] != "Bearer t0k"
            status = 401 if is_locked else 200 if self.path in pages else 404
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(pages[self.path] if status == 200 else {}).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", pages
        server.shutdown()


ARN = "/runtimes/arn%3Aaws%3Aruntime%2Fshop/invocations/"
WELL_KNOWN = ".well-known/agent-card.json"


@pytest.mark.parametrize(
    ("path", "served_at", "interface", "token", "cause"),
    [
        ("/a2a/v1/card", "/a2a/v1/card", {}, None, None),
        (ARN, ARN + WELL_KNOWN, {}, None, None),
        ("/old", "/old/.well-known/agent.json", {}, None, None),
        ("/", f"/{WELL_KNOWN}", {"url": "/rpc"}, None, None),
        ("/private", f"/private/{WELL_KNOWN}", {}, "t0k", None),
        ("/private", f"/private/{WELL_KNOWN}", {}, None, "HTTP 401"),
        ("/", f"/{WELL_KNOWN}", {"url": "http://:8080/"}, None, "has no host"),
        ("/", f"/{WELL_KNOWN}", {"protocolBinding": "GRPC"}, None, "only GRPC"),
        ("/", "/elsewhere", {}, None, "no agent card"),
    ],
)
async def test_doctor_agrees_with_connect(
    site, write, tmp_path, path, served_at, interface, token, cause
):
    url, pages = site
    pages[served_at] = CARD | {"supportedInterfaces": [INTERFACE | {"url": url} | interface]}
    flags = ("--token", write("token", token)) if token else ()
    ran = await arun("doctor", url + path, *flags, "--json")
    gate = holdback.Gate(tmp_path / "holds.db", delegator="buyer")
    async with gate.running():
        if cause is None:
            supplier = await gate.connect(url + path, token=token)
            assert (ran.code, ran.json["endpoint"]) == (0, supplier.endpoint)
        else:
            with pytest.raises((holdback.InvalidInput, ConnectionError), match=cause):
                await gate.connect(url + path, token=token)
            assert (ran.code > 0, cause in ran.out) == (True, True)


def test_a_card_that_cannot_be_called_can_still_be_checked(site):
    url, pages = site
    pages["/card.json"] = CARD | {"supportedInterfaces": [INTERFACE | {"protocolBinding": "GRPC"}]}
    ran = run("check", f"{url}/card.json", "--skill", "work", "--scopes", "read", "--json")
    assert ran.json["missing"] == ["write"]


def test_a_server_that_is_down_is_bad_input():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        ran = run("doctor", f"http://127.0.0.1:{bound.getsockname()[1]}")
    assert ran.code == 2
    assert "cannot read the card" in ran.err


@pytest.mark.parametrize("cooperative", [True, False])
async def test_doctor_tells_what_can_be_guaranteed_and_sends_no_work(cooperative):
    async with FakeSupplier(cooperative=cooperative, scopes=["order"] * cooperative) as acme:
        ran = await arun("doctor", acme.url, "--json")
        text = (await arun("doctor", acme.url)).out
        assert acme.orders == []
    assert (ran.code, ran.json["cooperative"]) == (0, cooperative)
    kinds = {finding["topic"]: finding["kind"] for finding in ran.json["findings"]}
    for topic in ("undo", "resend", "scopes"):
        assert kinds[topic] == ("can" if cooperative else "cannot")
    assert ("holdback keygen" in text) != cooperative


def test_doctor_finds_what_would_stop_a_delegation(write):
    grpc = CARD | {"supportedInterfaces": [INTERFACE | {"protocolBinding": "GRPC"}]}
    ran = run("doctor", write("grpc.json", grpc))
    assert ran.code == 1
    assert "no JSON-RPC or REST" in ran.out

    plain = CARD | {"supportedInterfaces": [INTERFACE | {"url": "http://a.example/rpc"}]}
    assert "not https" in run("doctor", write("plain.json", plain)).out

    def with_extension(**extension):
        return run("doctor", write("e.json", CARD | {"capabilities": {"extensions": [extension]}}))

    assert "It requires urn:x" in with_extension(uri="urn:x", required=True).out
    params = {"issuer": "a", "ledger": "l", "keys": {"keys": [{"kty": "RSA"}]}}
    ran = with_extension(uri=EXTENSION, params=params)
    assert (ran.code, "No delegation would open" in ran.out) == (1, True)


@pytest.mark.parametrize(("algorithm", "curve"), [("Ed25519", "Ed25519"), ("ES256", "P-256")])
def test_keygen_writes_a_private_key_and_its_public_half(tmp_path, algorithm, curve):
    private, public = tmp_path / "oversight.jwk", tmp_path / "oversight.jwks"
    ran = run("keygen", private, "--alg", algorithm, "--kid", "k1", "--json")
    assert ran.json == {"kid": "k1", "private": str(private), "public": str(public)}
    assert private.stat().st_mode & 0o777 == 0o600
    [key] = json.loads(public.read_text())["keys"]
    assert key == holdback.SigningKey.load(private).public_jwk
    assert (key["crv"], "d" in key) == (curve, False)


@pytest.mark.parametrize("existing", ["key.jwk", "key.jwks"])
def test_keygen_overwrites_nothing(tmp_path, existing):
    (tmp_path / existing).write_text("precious")
    ran = run("keygen", tmp_path / "key.jwk")
    assert ran.code == 2
    assert {it.name: it.read_text() for it in tmp_path.iterdir()} == {existing: "precious"}


def test_the_installed_command_needs_no_extra_and_reads_stdin(write):
    program = (
        "import sys; sys.modules.update(dict.fromkeys(['a2a', 'asyncpg', 'opentelemetry']));"
        "from holdback._cli import main; sys.exit(main())"
    )
    args = ["check", write("card.json", CARD), "--skill", "work", "--token", "-"]
    ran = subprocess.run(
        [sys.executable, "-c", program, *args],
        input=jwt({"scope": "read write"}),
        capture_output=True,
        text=True,
    )
    assert (ran.returncode, ran.stdout.partition(":")[0], ran.stderr) == (0, "covered", "")
