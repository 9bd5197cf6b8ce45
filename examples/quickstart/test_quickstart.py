"""The README's first example, run as a newcomer would."""

import os
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

HERE = Path(__file__).resolve().parent


@pytest.fixture
def shop():
    command = [sys.executable, HERE / "shop.py", "0"]
    with subprocess.Popen(command, text=True, stdout=subprocess.PIPE) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.kill()


def buy(url, directory):
    command, env = [sys.executable, HERE / "buy.py", url], os.environ | {"no_proxy": "127.0.0.1"}
    ran = subprocess.run(command, cwd=directory, env=env, text=True, capture_output=True)
    assert (ran.returncode, ran.stderr) == (0, "")
    return ran.stdout


def books(url):
    orders = (httpx.get(f"{url}/orders/PO-{number}", trust_env=False) for number in range(1, 9))
    return [(it.json()["item"], it.json()["status"]) for it in orders if it.is_success]


def test_it_prints_what_the_readme_shows_and_the_shop_agrees(shop, tmp_path):
    assert f"```text\n{buy(shop, tmp_path)}```" in (HERE.parents[1] / "README.md").read_text()
    assert books(shop) == [("10 desks", "open"), ("40 chairs", "void")]


def test_it_can_be_run_again(shop, tmp_path):
    buy(shop, tmp_path)
    assert buy(shop, tmp_path).endswith("available: 48200.00 USD\n")
    assert books(shop) == [("10 desks", "open"), ("40 chairs", "void")] * 2
