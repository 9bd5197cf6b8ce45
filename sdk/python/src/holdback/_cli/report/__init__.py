"""`holdback report`: one self-contained page, from a store or from the experiment's trials.

`exposure` and `trials` each gather figures and draw their own opening, and share `stopping`.
"""

import os
from argparse import Namespace

from holdback._cli.inputs import read_text
from holdback._cli.output import FINE, print_json, say
from holdback._cli.report import exposure, trials
from holdback._cli.store import Damage, location_of, opened
from holdback._clock import SystemClock
from holdback._errors import InvalidInput
from holdback._files import MIB


async def report(args: Namespace) -> int:
    path = args.output or "holdback-report.html"
    if args.file is not None and args.store is not None:
        raise InvalidInput("give TRIALS or --store, not both")
    source = location_of(args) if args.file is None else args.file
    if os.path.realpath(os.path.expanduser(source)) == os.path.realpath(path):
        raise InvalidInput(f"the page would overwrite {path}, which it is drawn from")

    if args.file is None:
        damage = Damage()
        async with opened(args, "read") as store:
            figures = await exposure.gather(store, SystemClock().now(), damage)
        page, code = exposure.draw(figures), damage.exit_code
    else:
        figures = trials.gather(read_text(args.file, "the trials", 16 * MIB))
        page, code = trials.draw(figures), FINE
    try:
        with open(path, "w", encoding="utf-8") as file:
            file.write(page)
    except OSError as error:
        raise InvalidInput(f"cannot write {path}: {error.strerror}") from None
    if args.json:
        print_json({"page": path, **figures})
    else:
        say(f"Wrote {path}.")
    return code
