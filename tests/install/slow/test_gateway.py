"""The gateway guards an agent however it was installed. test_install.py has uvx."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[3]


def test_the_binary(machine, tmp_path):
    machine.guard_an_agent('"$DIST/holdback-gateway"', tmp_path)


def test_the_wheel_under_pipx(machine, tmp_path):
    homes = 'PIPX_HOME="$PWD/pipx" PIPX_BIN_DIR="$PWD/bin" PIPX_MAN_DIR="$PWD/man"'
    machine.run(f'{homes} uvx --system-certs pipx install "$DIST"/holdback_gateway-*.whl', tmp_path)
    machine.guard_an_agent(f'"{tmp_path}/bin/holdback-gateway"', tmp_path)


def test_cargo_install_from_git(machine, tmp_path):
    # The machine's own Rust comes first, as it would for a user. It may be older than ours.
    ours = subprocess.check_output([ROOT / "scripts/tool", "rust"], text=True).strip()
    install = 'cargo install --locked --debug --root . --git "file://$HOLDBACK" holdback-gateway'
    machine.run(f'PATH="{os.environ["PATH"]}:{ours}" {install}', tmp_path)
    machine.guard_an_agent(f'"{tmp_path}/bin/holdback-gateway"', tmp_path)
