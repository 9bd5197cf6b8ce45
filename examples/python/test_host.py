import contextlib
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
STORY = """\
budget_exceeded: the budget "q4" has 750.00 USD left of 2000.00 USD, which does not cover \
1250.00 USD. Nothing was held or sent.
compensated
available: 200000
"""


def test_a_host_with_no_sdk_holds_refuses_and_undoes(tmp_path):
    serve = [sys.executable, HERE / "supplier.py", "0"]
    with contextlib.ExitStack() as running:
        supplier = running.enter_context(
            subprocess.Popen(serve, cwd=tmp_path, stdout=subprocess.PIPE, text=True)
        )
        running.callback(supplier.kill)
        url = supplier.stdout.readline().split()[-1]
        host = [
            sys.executable,
            HERE / "host.py",
            HERE.parents[1] / "out/holdback.wasm",
            "holds.db",
            url,
        ]
        assert subprocess.check_output(host, cwd=tmp_path, text=True) == STORY

    verify = [Path(sys.executable).with_name("holdback"), "--store", "holds.db", "verify"]
    assert "1 delegation," in subprocess.check_output(verify, cwd=tmp_path, text=True)
