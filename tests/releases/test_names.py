"""The gateway's and the engine's names are those in gateway.txt and engine.txt.

A line may be added to either. Removing one breaks somebody's configuration, script or host.

Keys and commands are found by giving a name that is wrong, since the error lists the right ones.
"""

import json
import re
import tomllib
from pathlib import Path

import pytest
from agent import order
from gateways import ROOT, Gateway, command
from shop import Shop

import holdback
from holdback.core import engine

HERE = Path(__file__).parent
SAMPLE = (HERE / "every-key.toml").read_text()
WRONG = "?"
# Tables of one type that stand in several places, by a key that only they have.
SHARED_TABLES = {"undone": "STEP.", "file": "SECRET."}


def assert_pinned(name, found):
    pinned = (HERE / name).read_text().splitlines()
    assert [it for it in pinned if it not in found] == [], "these are gone"
    assert sorted(set(found) - set(pinned)) == [], f"add these to {name}"


def expected(error, kind):
    """The names in "unknown field `?`, expected one of `a`, `b`", or None for any other error."""
    listed = re.search(rf"unknown {kind} `{re.escape(WRONG)}`(.*)", error)
    return listed and re.findall(r"`(\w+)`", listed[1])


def replaced(document, path, value):
    if not path:
        return value
    copy = document.copy()
    copy[path[0]] = replaced(document[path[0]], path[1:], value)
    return copy


def inline(value):
    """As a TOML value."""
    if isinstance(value, dict):
        return "{" + ", ".join(f'"{key}" = {inline(it)}' for key, it in value.items()) + "}"
    return f"[{', '.join(map(inline, value))}]" if isinstance(value, list) else json.dumps(value)


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    """Gives the faults of a configuration's text."""
    folder, key = tmp_path_factory.mktemp("config"), holdback.SigningKey.generate()
    key.save(folder / "private.jwk")
    (folder / "public.jwks").write_text(json.dumps({"keys": [key.public_jwk]}))
    (folder / "secret").write_text("s" * 32)

    def check(text):
        (folder / "gateway.toml").write_text(text)
        checked = command("check", folder / "gateway.toml", env={"STORE": "holds.db"})
        assert bool(checked.returncode) == bool(checked.stderr)
        return checked.stderr

    return check


@pytest.fixture(scope="module")
def keys(check):
    """The keys and choices that the gateway defines, and those keys that the sample uses."""
    sample, defined, used, listed = tomllib.loads(SAMPLE), set(), set(), {}

    def probe(path, name, wrong, kind):
        if (name, kind) not in listed:
            document = replaced(sample, path, wrong)
            text = "".join(f'"{key}" = {inline(it)}\n' for key, it in document.items())
            listed[name, kind] = expected(check(text), kind)
        return listed[name, kind]

    def walk(value, path, name):
        if isinstance(value, list):
            for index, item in enumerate(value):
                walk(item, [*path, index], name)
        elif isinstance(value, dict):
            fields = probe(path, name, {WRONG: 0}, "field")
            name = next((SHARED_TABLES[it] for it in fields or () if it in SHARED_TABLES), name)
            defined.update(name + it for it in fields or ())
            used.update(name + it for it in value if fields)
            for key, it in value.items():
                walk(it, [*path, key], f"{name}{key if fields else 'NAME'}.")
        elif isinstance(value, str) and value.isalpha():
            choices = probe(path, name, WRONG, "variant") or ()
            defined.update(f"{name[:-1]} = {it}" for it in choices)

    walk(sample, [], "")
    return defined, used


def flags():
    listing, flag_in = command("--help").stdout, re.compile(r"(?m)^ +(?:-\w, )?(--\S+(?: <\S+>)?)")
    common = flag_in.findall(listing)
    yield from (f"$ holdback-gateway {it}" for it in common)
    for name in re.findall(r"(?m)^  (?!help)([a-z]+) ", listing):
        usage = command(name, "--help").stdout
        for flag in set(flag_in.findall(usage)) - set(common):
            yield f"$ holdback-gateway {name} {flag}"
        for index, argument in enumerate(re.findall(r"(?m)^  ([<\[]\S+)", usage)):
            yield f"$ holdback-gateway {name} {index}: {argument}"


def routes():
    """A router cannot list its routes, so they are read from where they are declared."""

    def source(path):
        return (ROOT / "gateway/src" / path).read_text()

    yield from (f"route {it}" for it in re.findall(r'"(/\w+)"', source("server/mod.rs")))
    for card in re.findall(r'"(/\.well-known/[^"]+)"', source("a2a/link.rs")):
        yield f"route /NAME{card}"
    for path, handlers in re.findall(r'\.route\("([^"]+)", (.*)', source("console/mod.rs")):
        for method in re.findall(r"\b(get|post)\(", handlers):
            yield f"console {method.upper()} {path}"


def what_clients_read(folder):
    with (shop := Shop()).running():
        gateway = Gateway(shop.config(), folder).start()
        try:
            for _ in range(2):
                answer = order(gateway, {"total": 1, "reference": "the same key"})
            refusal = order(gateway, {"total": 1}).json()["error"]
            shop.fail("POST /orders", (400, {}))
            failure = order(gateway, {"total": 2})
            metrics = gateway.metrics()
            assert gateway.request("GET", "/healthz").status_code == 200
        finally:
            gateway.kill()
    headers = [*answer.headers, *failure.headers]
    yield from (f"header {it}" for it in headers if it.startswith("holdback"))
    yield from (f"refusal error.{it}" for it in refusal)
    yield from (f"refusal error.holdback.{it}" for it in refusal["holdback"])
    yield from ("metric " + re.sub(r'="[^"]*"', "", it) for it in metrics)


def test_the_sample_configuration_loads(check):
    assert check(SAMPLE) == ""


def test_the_sample_configuration_uses_every_key(keys):
    defined, used = keys
    assert sorted(it for it in defined - used if " = " not in it) == []


def test_the_gateway_has_the_names_that_are_pinned(keys, tmp_path):
    config = [f"config {it}" for it in keys[0]]
    assert_pinned("gateway.txt", {*flags(), *config, *routes(), *what_clients_read(tmp_path)})


def engine_names(path):
    """Every member and variant that the engine's request may have, below `path`."""
    request = {WRONG: 0}
    for name in reversed(path):
        request = {name: request}
    error = engine.run(request)["error"]["message"]
    for name in expected(error, "field") or expected(error, "variant") or ():
        yield ".".join([*path, name])
        # This one holds a whole command again.
        if name != "child":
            yield from engine_names([*path, name])


def test_the_engine_has_the_commands_that_are_pinned():
    assert_pinned("engine.txt", set(engine_names([])))
