import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
BUILT = HERE.parents[1] / "target/debug/holdback-gateway"


def test_the_demo_tells_its_whole_story():
    command = [sys.executable, HERE / "demo.py", os.environ.get("HOLDBACK_GATEWAY", BUILT)]
    output = subprocess.check_output(command, text=True, timeout=300)
    assert [
        it.split(maxsplit=1)[1] for it in output.splitlines() if it.startswith("    books")
    ] == [
        "Two desks are on order.",
        "One desk is on order.",
        "No sofa was ordered.",
        "The desk was cancelled, and then read back as cancelled.",
        "The sofa is on order, and the desk is not.",
    ]
    assert "This call ordered nothing." in " ".join(output.split())
