"""The engine and the low-level face, with money and keys."""

import json
import pickle
import re
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import jwt
import pytest

import holdback
from holdback import Money, SigningKey, _component, core
from holdback._keys import load_jwks, sign
from holdback.core import gate

WIT = Path(__file__).resolve().parents[3] / "wit"
NOW = 1_798_192_000_000


def terms(key):
    options = {"oversight_keys": load_jwks(key), "budget": None}
    peer = "https://supplier.example"
    return gate.Terms("a2a", peer, "https://buyer.example", peer, "payment", 500, "USD", options)


@pytest.mark.parametrize("interface", [name for name in core.__all__ if name.islower()])
def test_the_face_has_every_function_with_the_wits_arguments(interface):
    text = (WIT / f"{interface}.wit").read_text().replace("-", "_").replace("%", "")
    functions = re.findall(r"^\s+(\w+): func\((.*?)\)", text, re.MULTILINE | re.DOTALL)
    assert functions
    for name, arguments in functions:
        code = getattr(getattr(core, interface), name).__code__
        assert list(code.co_varnames[: code.co_argcount]) == re.findall(r"(\w+):", arguments)


@pytest.mark.parametrize("algorithm", ["Ed25519", "ES256"])
async def test_a_life_on_the_low_level_face(algorithm):
    key = SigningKey.generate(algorithm)
    steps = [gate.open(terms(key), NOW)]

    def then(function, *arguments):
        steps.append(function(steps[-1].state, *arguments, NOW))
        return steps[-1]

    [send] = then(gate.submit).actions
    task = {"task": {"id": "t-1", "status": {"state": "TASK_STATE_FAILED"}}}
    failed = then(gate.reply, gate.Outcome(send.ticket, 200, json.dumps({"result": task})))
    assert json.loads(failed.result) == task
    with pytest.raises(holdback.CompensationUnconfirmedError) as refusal:
        gate.release(failed.state, NOW)
    assert pickle.loads(pickle.dumps(refusal.value)).code == "compensation_unconfirmed"

    draft = gate.draft_ruling(
        failed.state, gate.Ruling("ann", "undone", "why"), key.public_jwk, NOW
    )
    ruling = core.evidence.seal(draft, await sign(key, draft), key.public_jwk)
    claims = jwt.decode(
        ruling, jwt.PyJWK(key.public_jwk), options={"verify_aud": False, "verify_iat": False}
    )
    assert claims == core.evidence.verify(ruling, load_jwks(key))["claims"]
    closed = then(gate.present, ruling)
    assert closed.budget_delta == (-500, 0, 0)
    assert gate.release(closed.state, NOW).reason == "ruled_undone"
    lines = [record.line for step in steps for record in step.records]
    assert core.evidence.verify_trail(closed.state, "\n".join(lines)) == len(lines)


def test_a_host_gets_the_whole_send_and_can_say_that_it_never_left():
    sent = gate.submit(gate.open(terms(SigningKey.generate()), NOW).state, NOW)
    send = gate.request(sent.state, "send", {"parts": [{"text": "40 chairs"}]})
    assert (send.request.method, send.request.url) == ("POST", "https://supplier.example")
    assert json.loads(send.request.body)["params"]["message"]["parts"] == [{"text": "40 chairs"}]

    outcome = gate.Outcome(send.ticket, None, "no token")
    assert gate.report(sent.state, outcome, None, NOW).view.held == 500
    view = gate.report(sent.state, outcome, {"failure": "unsendable"}, NOW).view
    assert (view.reason, view.released) == ("never_started", 500)


def test_the_engine_asks_for_rows_and_gives_a_refusal_as_a_step():
    request = {"config": {"store": {"kind": "key_value"}}}
    input = {"command": {"buyer": {"budget": {"name": "q4"}}}, "now": NOW}
    [read] = core.engine.run(request | {"input": input})["reads"]
    step = core.engine.run(request | {"input": input | {"rows": {read["id"]: []}}})
    assert step["error"]["code"] == "not_found"


def test_the_engine_takes_no_array_for_an_object():
    input = {"command": {"open_store": {}}, "now": 1}
    assert "reads" in core.engine.run({"config": {"store": {"kind": "sqlite"}}, "input": input})
    step = core.engine.run({"config": {"store": ["sqlite", None, None]}, "input": input})
    assert "invalid type: sequence" in step["error"]["message"]


def test_threads_share_the_engine():
    with ThreadPoolExecutor(8) as threads:
        read = threads.map(lambda n: core.money.parse(f"{n} JPY").minor_units, range(500))
    assert list(read) == list(range(500))


def test_an_instance_that_trapped_is_replaced(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_component, "_MEMORY_BYTES", 4 << 20)
        patch.setattr(_component, "_idle", None)
        with pytest.raises(holdback.HoldbackError, match="trapped"):
            core.money.parse("1" * (3 << 20))
        assert core.money.parse("1.00 USD") == (100, "USD")


def test_input_that_cannot_cross_is_refused():
    with pytest.raises(holdback.TooLarge, match="the input"):
        core.money.parse("é" * (13 << 20))
    with pytest.raises(holdback.InvalidInput, match="Unicode"):
        core.money.parse("\ud800")
    with pytest.raises(holdback.InvalidInput):
        gate.inspect("state", -1)
    with pytest.raises(holdback.CorruptState):
        gate.inspect("not a state \0 é", NOW)


def test_money_is_exact():
    price = Money("1250.50 USD")
    assert price == Money(Decimal("1250.5"), "USD") == Money((Decimal("1.2505e3"), "USD"))
    assert price == Money(price) == Money.from_minor_units(125050, "USD")
    assert (str(price), price.amount) == ("1250.50 USD", Decimal("1250.50"))
    assert Money(Decimal("1e3"), "JPY").minor_units == 1000
    assert pickle.loads(pickle.dumps(price)) == price


def test_a_decimal_is_never_ambiguous():
    assert Money(Decimal("1.250"), "USD") == Money("1.25 USD")
    assert Money(Decimal("1.250"), "KWD").minor_units == 1250


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        ((12.5, "USD"), "float"),
        (((12.5, "USD"),), "float"),
        ((1250, "USD"), "minor units"),
        ((Decimal(1),), "currency"),
        ((Decimal("1e999999999"), "USD"), "range"),
        ((Decimal("NaN"), "USD"), None),
        ((Decimal("0.001"), "USD"), None),
        (("-1.00 USD",), None),
        ((None,), "write money"),
    ],
)
def test_doubtful_money_is_refused(arguments, why):
    with pytest.raises(holdback.InvalidInput, match=why):
        Money(*arguments)


@pytest.mark.parametrize("algorithm", ["Ed25519", "ES256"])
def test_a_key_is_saved_for_its_owner_alone(tmp_path, algorithm):
    key, path = SigningKey.generate(algorithm), tmp_path / "key.jwk"
    key.save(path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert SigningKey.load(path).private_jwk == key.private_jwk
    assert key.private_jwk["d"] not in repr(key) + json.dumps(load_jwks(path))
    with pytest.raises(FileExistsError):
        SigningKey.generate().save(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_keys_load_as_editors_save_them(tmp_path, encoding):
    key, path = SigningKey.generate(kid="mine"), tmp_path / "keys.json"
    document = {"keys": [key.private_jwk]}
    text = json.dumps(document, indent=2).replace("\n", "\r\n") + "\r\n"
    path.write_bytes(text.encode(encoding))
    for source in (path, str(path), document, text, "\ufeff" + text):
        assert load_jwks(source) == {"keys": [key.public_jwk]}
        assert SigningKey.load(source).private_jwk == key.private_jwk


def test_a_bad_key_says_why(tmp_path):
    key, other = SigningKey.generate(), SigningKey.generate()
    for source, why in [
        (key.public_jwk, "public key"),
        (key.public_jwk | {"d": other.private_jwk["d"]}, "belong together"),
        (key.public_jwk | {"d": "short"}, "private key"),
        ({"keys": [key.private_jwk, other.private_jwk]}, "one private JWK"),
        (tmp_path / "missing.jwk", "missing.jwk"),
        ("-----BEGIN PRIVATE KEY-----", "PEM"),
        (json.dumps(key.private_jwk)[1:], "cannot read the key file:"),
    ]:
        with pytest.raises(holdback.InvalidInput, match=why):
            SigningKey.load(source)


def test_forked_workers_mint_different_ids():
    program = """
import os
from holdback.core import ledger

ledger.mint_id()
for _ in range(3):
    if not os.fork():
        print(ledger.mint_id(), flush=True)
        os._exit(0)
    os.wait()
"""
    minted = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert len(set(minted.stdout.split())) == 3
