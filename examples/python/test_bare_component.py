import subprocess
import sys
from pathlib import Path

STORY = """\
open        unsent    open                             held 125000
submit      in-doubt  open                             held 125000
send        working   open                             held 125000
revoke      working   revocation-pending-compensation  held 125000
cancel      canceled  revocation-pending-compensation  held 125000
release     refused: compensation_unconfirmed
compensate  canceled  closed                           held 0
release     compensated: released 125000
"""


def test_the_hold_outlasts_the_cancel_until_the_receipt():
    script = Path(__file__).with_name("bare_component.py")
    assert subprocess.check_output([sys.executable, script], text=True) == STORY
