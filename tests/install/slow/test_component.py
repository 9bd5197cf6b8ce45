"""The component's packages are what other people's tools expect, and it runs once pulled."""

import hashlib
import json
import re
import shutil
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
VERSION = "0.1.0"
INTERFACES = [
    f"holdback:core/{name}@{VERSION}"
    for name in re.findall(r"export (\S+);", (ROOT / "wit/world.wit").read_text())
]


def tool(name):
    return f"{subprocess.check_output([ROOT / 'scripts/tool', name], text=True).strip()}/{name}"


@pytest.fixture(scope="module")
def repository(machine, tmp_path_factory):
    """A registry on loopback, to which oras has pushed both tags of the layout."""
    serve = [tool("crane"), "registry", "serve", "--address", "127.0.0.1:0"]
    log = tmp_path_factory.mktemp("registry")
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as registry:
        try:
            port = re.search(r"port (\d+)", registry.stderr.readline())[1]
            repository = f"127.0.0.1:{port}/holdback"
            for tag in (VERSION, f"wit-{VERSION}"):
                push = f'cp --from-oci-layout "$DIST/oci:{tag}" --to-plain-http {repository}:{tag}'
                machine.run(f"{tool('oras')} {push}", log)
            yield repository
        finally:
            registry.kill()


def test_the_checksums_cover_every_file(machine):
    checked = machine.run("sha256sum --check SHA256SUMS", machine.dist)
    files = {str(it.relative_to(machine.dist)) for it in machine.dist.rglob("*") if it.is_file()}
    assert set(re.findall(r"(.*): OK", checked)) == files - {"SHA256SUMS"}


@pytest.mark.parametrize("file", ["holdback.wasm", "holdback-wit.wasm"])
def test_it_says_its_name_version_and_licence(machine, file):
    shown = json.loads(
        machine.run(f"{tool('wasm-tools')} metadata show --json {file}", machine.dist)
    )
    metadata = shown["component"]["metadata"]
    said = [metadata[field] for field in ("name", "version", "licenses")]
    assert said == ["holdback", VERSION, "Apache-2.0"]


def test_the_wit_package_is_the_wit_with_its_comments(machine):
    def words(source):
        text = machine.run(f"{tool('wasm-tools')} component wit {source}", machine.clone)
        # The part of WASI that it imports comes last, and is kept without its comments.
        return text.partition("package wasi:")[0].split()

    assert sorted(words('"$DIST/holdback-wit.wasm"')) == sorted(words("wit"))


@pytest.mark.parametrize(
    ("tag", "file", "exports", "imports"),
    [
        (VERSION, "holdback.wasm", INTERFACES, ["wasi:random/random@0.2.0"]),
        (
            f"wit-{VERSION}",
            "holdback-wit.wasm",
            [*INTERFACES, f"holdback:core/holdback@{VERSION}"],
            [],
        ),
    ],
)
def test_the_layout_is_a_wasm_oci_artifact(
    machine, repository, tmp_path, tag, file, exports, imports
):
    # crane reads what oras wrote, so neither tool is its own judge.
    manifest, config = (
        json.loads(machine.run(f"{tool('crane')} {part} {repository}:{tag}", tmp_path))
        for part in ("manifest", "config")
    )
    digest = f"sha256:{hashlib.sha256((machine.dist / file).read_bytes()).hexdigest()}"
    assert manifest["schemaVersion"] == 2
    assert manifest["mediaType"] == "application/vnd.oci.image.manifest.v1+json"
    assert manifest["config"]["mediaType"] == "application/vnd.wasm.config.v0+json"
    assert [(it["mediaType"], it["digest"]) for it in manifest["layers"]] == [
        ("application/wasm", digest)
    ]
    assert (config["architecture"], config["os"]) == ("wasm", "wasip2")
    assert config["layerDigests"] == [digest]
    assert datetime.fromisoformat(config["created"]).tzinfo
    assert sorted(config["component"]["exports"]) == sorted(exports)
    assert config["component"]["imports"] == imports


def test_the_pulled_component_holds_and_undoes_under_wasmtime(machine, repository, tmp_path):
    machine.run(f"{tool('oras')} pull --plain-http {repository}:{VERSION}", tmp_path)
    examples = machine.clone / "examples/python"
    serve = [sys.executable, examples / "supplier.py", "0"]
    with subprocess.Popen(serve, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as supplier:
        try:
            url = supplier.stdout.readline().split()[-1]
            host = f'"{sys.executable}" "{examples}/host.py" holdback.wasm holds.db {url}'
            said = machine.run(host, tmp_path)
        finally:
            supplier.kill()
    assert said.endswith("compensated\navailable: 200000\n")


def test_it_keeps_a_hold_under_the_newest_jco(machine, tmp_path):
    shutil.copy(Path(__file__).with_name("under-jco.mjs"), tmp_path)
    machine.run(
        "npm install --ignore-scripts @bytecodealliance/jco @bytecodealliance/preview2-shim\n"
        'npx jco transpile "$DIST/holdback.wasm" --out-dir transpiled\n'
        'echo \'{"type": "module"}\' >transpiled/package.json',
        tmp_path,
    )
    assert machine.run("node under-jco.mjs", tmp_path).splitlines() == [
        "revoked: 125000 held",
        "released too soon: compensation_unconfirmed",
        "ruled_undone: 125000 released",
    ]
