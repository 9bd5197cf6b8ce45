"""The npm tarball works in a route of Next.js, under each of its bundlers."""

import re
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest

QUIET = "export NEXT_TELEMETRY_DISABLED=1"


@pytest.fixture(scope="module")
def app(machine, tmp_path_factory):
    directory = tmp_path_factory.mktemp("next")
    shutil.copytree(Path(__file__).with_name("next"), directory, dirs_exist_ok=True)
    (directory / "package.json").write_text('{"type": "module"}')
    machine.run(
        'npm install --ignore-scripts next react react-dom "$DIST"/holdback-*.tgz', directory
    )
    return directory


@pytest.mark.parametrize("bundler", ["--turbopack", "--webpack"])
def test_a_route_orders_and_revokes(machine, app, supplier, tmp_path, bundler):
    machine.run(f"{QUIET}; npx next build {bundler}", app)
    start = f"{QUIET}; exec node_modules/.bin/next start --hostname 127.0.0.1 --port 0"
    with subprocess.Popen(
        ["sh", "-ec", start], cwd=app, env=machine.env, text=True, stdout=subprocess.PIPE
    ) as server:
        try:
            url = next(it[0] for line in server.stdout if (it := re.search(r"http://\S+", line)))
            order = {"supplier": supplier, "store": str(tmp_path / "holds.db")}
            answer = httpx.post(f"{url}/order", json=order, timeout=120)
        finally:
            server.kill()
    assert answer.raise_for_status().json() == {"held": 125000, "released": 125000}
