"""The npm tarball works in a route of Next.js, under each of its bundlers and when deployed."""

import shutil
import socket
import subprocess
from pathlib import Path

import httpx
import pytest

QUIET = "export NEXT_TELEMETRY_DISABLED=1"
SOURCE = Path(__file__).with_name("next")


@pytest.fixture(scope="module")
def installed(machine, tmp_path_factory):
    directory = tmp_path_factory.mktemp("next")
    (directory / "package.json").write_text('{"type": "module"}')
    machine.run(
        'npm install --ignore-scripts next react react-dom "$DIST"/holdback-*.tgz', directory
    )
    return directory


@pytest.fixture
def app(installed):
    (installed / "next.config.js").unlink(missing_ok=True)
    return shutil.copytree(SOURCE, installed, dirs_exist_ok=True)


@pytest.fixture
def order_through(machine, supplier, tmp_path):
    def order(command, cwd):
        # The standalone server reads port 0 as 3000.
        with socket.create_server(("127.0.0.1", 0)) as spare:
            port = spare.getsockname()[1]
        start = ["sh", "-ec", f"{QUIET}; export HOSTNAME=127.0.0.1 PORT={port}; exec {command}"]
        with subprocess.Popen(
            start, cwd=cwd, env=machine.env, text=True, stdout=subprocess.PIPE
        ) as server:
            try:
                assert any("Ready in" in line for line in server.stdout)
                asked = {"supplier": supplier, "store": str(tmp_path / "holds.db")}
                answer = httpx.post(f"http://127.0.0.1:{port}/order", json=asked, timeout=120)
            finally:
                server.kill()
        return answer.raise_for_status().json()

    return order


@pytest.mark.parametrize("bundler", ["--turbopack", "--webpack"])
def test_a_route_orders_and_revokes(machine, app, order_through, bundler):
    machine.run(f"{QUIET}; npx next build {bundler}", app)
    said = order_through("node_modules/.bin/next start --hostname 127.0.0.1", app)
    assert said == {"held": 125000, "released": 125000}


def test_a_standalone_build_has_sqlite_once_the_route_imports_its_driver(
    machine, app, order_through, tmp_path
):
    (app / "next.config.js").write_text('export default { output: "standalone" };')
    route = app / "app/order/route.js"
    route.write_text(f'import "libsql";\n{route.read_text()}')
    machine.run(f"{QUIET}; npx next build", app)
    deployed = shutil.copytree(app / ".next/standalone", tmp_path / "deployed", symlinks=True)
    assert order_through("node server.js", deployed) == {"held": 125000, "released": 125000}
