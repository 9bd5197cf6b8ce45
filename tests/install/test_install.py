"""Each way to install works outside the checkout, and the buyer example runs from it."""

import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

PNPM = "pnpm@10"
# The revocation may reach the supplier before its order does.
UNDONE = "(compensated|no_compensation_required)"
JS_STORY = rf"\w+: 125000 cents held\n{UNDONE}: 125000 cents released\n"
ESBUILD = Path(__file__).parents[2] / "sdk/js/node_modules/.bin/esbuild"
PIP_TAKES = {
    "wheel": "$(echo $DIST/holdback-*-py3-none-any.whl)[a2a]",
    "sdist": "$(echo $DIST/holdback-*.tar.gz)[a2a]",
    # The pip that comes with Python 3.11 refuses a git URL with no host.
    "git": "holdback[a2a] @ git+file://localhost$HOLDBACK#subdirectory=sdk/python",
    "directory": "./sdk/python[a2a]",
}


def commands(machine, page, tool):
    """The guide's block of commands that uses a tool."""
    marked = r"<!-- run: tests/install/test_install.py -->\n```sh\n(.*?)```"
    blocks = re.findall(marked, (machine.clone / page).read_text(), re.S)
    [block] = [block for block in blocks if re.search(rf"^{tool} ", block, re.M)]
    return block


@pytest.fixture(scope="module")
def venv(machine, tmp_path_factory):
    """The command that activates one. Its dependencies stay from one route to the next."""
    directory = tmp_path_factory.mktemp("venv")
    machine.run(f"{shlex.quote(sys.executable)} -m venv .", directory)
    return f". {shlex.quote(str(directory))}/bin/activate"


@pytest.mark.parametrize("route", PIP_TAKES)
def test_python(machine, venv, supplier, tmp_path, route):
    machine.run(f"{venv}; pip uninstall --yes holdback", tmp_path)
    machine.run(f'{venv}; pip install "{PIP_TAKES[route]}"', machine.clone)
    shutil.copy(machine.clone / "examples/python/buyer.py", tmp_path)

    said = machine.run(f"{venv}; python buyer.py {supplier}", tmp_path)
    assert re.fullmatch(
        rf"sent: 1250.00 USD is held\n{UNDONE}: 0.00 USD is held\navailable: 50000.00 USD\n", said
    )
    listed = machine.run(f"{venv}; holdback --store holds.db list --all", tmp_path)
    assert "https://supplier.example" in listed


def test_the_readmes_first_example(machine, venv, tmp_path):
    readme = (machine.clone / "README.md").read_text()
    install, shop, buy, listing = (
        re.search(f"`({command} .*?)`", readme)[1]
        for command in ("pip install", r"python \S+/shop.py", r"python \S+/buy.py", "holdback")
    )
    machine.run(f"{venv}; {install}", machine.clone)
    shutil.copytree(machine.clone / "examples/quickstart", tmp_path / "examples/quickstart")

    script = f"{venv}; exec {shop.replace('8000', '0')}"
    with subprocess.Popen(
        ["sh", "-ec", script], cwd=tmp_path, env=machine.env, text=True, stdout=subprocess.PIPE
    ) as process:
        try:
            url = process.stdout.readline().split()[-1]
            said = machine.run(f"{venv}; {buy.replace('http://127.0.0.1:8000', url)}", tmp_path)
        finally:
            process.kill()
    assert f"```text\n{said}```" in readme
    assert re.search("closed: compensated +observed", machine.run(f"{venv}; {listing}", tmp_path))


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_guides_give_pip_only_what_was_tried(machine, page):
    given = re.findall(r'pip install "([^"]*sdk/python[^"]*)"', (machine.clone / page).read_text())
    tried = {each.replace("file://localhost$HOLDBACK", "URL") for each in PIP_TAKES.values()}
    assert given and set(given) <= tried | set(PIP_TAKES.values())


@pytest.mark.parametrize("tool", ["npm", "pnpm"])
def test_javascript(machine, supplier, tmp_path, tool):
    (tmp_path / "package.json").write_text('{"type": "module"}')
    shutil.copy(machine.clone / "examples/js/buyer.js", tmp_path)
    pnpm = f'pnpm() {{ npx --yes {PNPM} "$@"; }}\n'
    machine.run(pnpm + commands(machine, "docs/javascript.md", tool), tmp_path)
    assert (tmp_path / "node_modules/holdback").resolve().is_relative_to(tmp_path.resolve())

    assert re.fullmatch(JS_STORY, machine.run(f"node buyer.js {supplier}", tmp_path))


def test_the_npm_tarball_runs_as_it_is_and_in_a_bundle(machine, supplier, tmp_path):
    (tmp_path / "package.json").write_text('{"type": "module"}')
    shutil.copy(machine.clone / "examples/js/buyer.js", tmp_path)
    machine.run('npm install "$DIST"/holdback-*.tgz', tmp_path)
    installed = tmp_path / "node_modules/holdback"
    assert {"README.md", "LICENSE"} <= {path.name for path in installed.iterdir()}
    assert re.fullmatch(JS_STORY, machine.run(f"node buyer.js {supplier}", tmp_path))

    flags = "--bundle --minify --platform=node --format=esm --outfile=bundle.js"
    machine.run(f'"{ESBUILD}" buyer.js {flags}', tmp_path)
    # Only SQLite's native driver has to stay installed beside a bundle.
    machine.run("rm -r holds.db* node_modules/holdback node_modules/@a2a-js", tmp_path)
    assert re.fullmatch(JS_STORY, machine.run(f"node bundle.js {supplier}", tmp_path))


def test_go(machine, supplier, tmp_path):
    shutil.copy(machine.clone / "examples/go/buyer/main.go", tmp_path)
    machine.run("go mod init buyer\n" + commands(machine, "docs/go.md", "go"), tmp_path)

    said = machine.run(f"go run . {supplier}", tmp_path)
    assert re.fullmatch(rf"held: 125000\n{UNDONE}, released: 125000\n", said)


def test_the_gateways_wheel_runs_under_uvx(machine, tmp_path):
    machine.guard_an_agent(
        'uvx --no-cache --from "$DIST"/holdback_gateway-*.whl holdback-gateway', tmp_path
    )


def test_the_gateways_wheel_claims_no_older_system_than_its_binary_runs_on(machine):
    [wheel] = machine.dist.glob("holdback_gateway-*.whl")
    binary = (machine.dist / "holdback-gateway").read_bytes()
    with zipfile.ZipFile(wheel) as archive:
        [script] = [name for name in archive.namelist() if name.endswith("/holdback-gateway")]
        assert archive.read(script) == binary
    needed = max(int(minor) for minor in re.findall(rb"GLIBC_2\.(\d+)", binary))
    claimed = min(int(minor) for minor in re.findall(r"manylinux_2_(\d+)", wheel.name))
    assert claimed >= needed


def test_the_gateways_wheel_has_the_licences_of_what_it_links(machine):
    [wheel] = machine.dist.glob("holdback_gateway-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        [name] = [name for name in archive.namelist() if name.endswith("/THIRD-PARTY.txt")]
        notices = archive.read(name).decode()
    assert re.search(r"(?m)^ed25519-dalek \S+ \(BSD-3-Clause\)$", notices)
    assert "Redistribution and use in source and binary forms" in notices
    assert "proptest" not in notices
