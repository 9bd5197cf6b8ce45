"""A stranger's machine: a clone and the packages outside this checkout, no Rust, and a supplier."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TOKEN = "example-token"
# With one date, the same files make the same commit, which Go then caches only once.
GIT_IDENTITY = {
    f"GIT_{who}_{field}": value
    for who in ("AUTHOR", "COMMITTER")
    for field, value in {
        "NAME": "test",
        "EMAIL": "test@holdback.invalid",
        "DATE": "@0 +0000",
    }.items()
}


class Machine:
    def __init__(self, home):
        self.clone, self.programs = home / "holdback", home / "bin"
        self.dist = shutil.copytree(ROOT / os.environ["HOLDBACK_DIST"], home / "dist")
        self._link_all_but_rust()
        kept = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        self.env = kept | GIT_IDENTITY
        self.env |= {
            "PATH": str(self.programs),
            "HOLDBACK": str(self.clone),
            "DIST": str(self.dist),
            "GIT_CONFIG_GLOBAL": str(home / "gitconfig"),
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "npm_config_audit": "false",
            "npm_config_store_dir": str(home / "pnpm-store"),
            "TOKEN": TOKEN,
            "SUPPLIER_TOKEN": TOKEN,
        }
        self._commit_the_working_tree()

    def run(self, script, cwd):
        ran = subprocess.run(
            ["sh", "-ec", script], cwd=cwd, env=self.env, text=True, capture_output=True
        )
        assert ran.returncode == 0, f"{script}\n{ran.stdout}{ran.stderr}"
        return ran.stdout

    def guard_an_agent(self, gateway, cwd):
        """Runs the gateway's demo with this command, which ends at the first false claim."""
        wrapper = cwd / "gateway.sh"
        wrapper.write_text(f'#!/bin/sh\nexec {gateway} "$@"\n')
        wrapper.chmod(0o755)
        said = self.run(f'"{sys.executable}" "$HOLDBACK/examples/gateway/demo.py" "{wrapper}"', cwd)
        assert "Every claim held." in said

    def _link_all_but_rust(self):
        self.programs.mkdir()
        (self.programs / "uvx").symlink_to(Path(sys.executable).with_name("uvx"))
        for directory in os.get_exec_path():
            for program in Path(directory).absolute().glob("*"):
                link = self.programs / program.name
                if not program.name.startswith(("cargo", "rust")) and not link.is_symlink():
                    link.symlink_to(program)

    def _commit_the_working_tree(self):
        listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
        for name in subprocess.check_output(listing, cwd=ROOT, text=True).splitlines():
            if (ROOT / name).is_file():
                (self.clone / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ROOT / name, self.clone / name)
        self.run("git init --quiet; git add .; git commit --quiet --message Holdback", self.clone)


@pytest.fixture(scope="session")
def machine(tmp_path_factory):
    assert "HOLDBACK_DIST" in os.environ, "`make test-install` builds the packages, and sets this"
    return Machine(tmp_path_factory.mktemp("machine"))


@pytest.fixture(scope="session")
def supplier(machine):
    """The URL of the JavaScript example, set up as its guide says."""
    directory = machine.clone / "examples/js"
    machine.run("npm install", directory)
    env = machine.env | {"PORT": "0"}
    with subprocess.Popen(
        ["node", "supplier.js"], cwd=directory, env=env, text=True, stdout=subprocess.PIPE
    ) as process:
        try:
            yield re.search(r"http\S+", process.stdout.readline())[0]
        finally:
            process.kill()
