"""The example that the page on money quotes."""

import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent


def test_it_prints_what_the_page_shows():
    command, env = [sys.executable, HERE / "purchasing.py"], os.environ | {"no_proxy": "127.0.0.1"}
    ran = subprocess.run(command, env=env, text=True, capture_output=True)
    assert (ran.returncode, ran.stderr) == (0, "")
    assert f"```text\n{ran.stdout}```" in (HERE.parents[1] / "docs/money.md").read_text()
