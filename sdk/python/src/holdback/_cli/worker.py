"""`holdback worker`: an application's worker, in a process of its own."""

import contextlib
import functools
import importlib
import inspect
import logging
import os
import signal
import sys
import time
from argparse import Namespace

import holdback
import holdback.sync
from holdback._background import entered, wait_for
from holdback._cli.output import FINE, print_json, say, timestamp
from holdback._cli.store import explained
from holdback._errors import InvalidInput


def worker(args: Namespace) -> int:
    if args.store is not None:
        raise InvalidInput("a worker uses the store that its gate or ledger names, not --store")
    # A console script does not look in the working directory, as `python -m` does.
    sys.path.insert(0, os.getcwd())
    sides = [_load(target) for target in args.targets]
    # This does nothing if the application has set up its own logging.
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    if args.once:
        _run_due(args, sides)
        return FINE
    # SIGINT too, since a shell's background job begins with it ignored.
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as running:
        for side in sides:
            # A store that cannot be opened at the start is more likely misnamed than down.
            with explained():
                wait_for(side._host.open())
            running.enter_context(entered(side.running()))
        print(f"holdback: working for {', '.join(args.targets)}", file=sys.stderr, flush=True)
        while True:
            time.sleep(3600)
    return FINE


def _run_due(args: Namespace, sides: list[holdback.Gate | holdback.Ledger]) -> None:
    with contextlib.ExitStack() as closing, explained():
        for side in sides:
            closing.callback(lambda it: wait_for(it.close()), side)
        times = [wait_for(side.run_due()) for side in sides]
    due_at = min((at for at in times if at is not None), default=None)
    if args.json:
        print_json({"due_at": due_at})
    else:
        say("Nothing more is due." if due_at is None else f"More is due at {timestamp(due_at)}.")


def _load(target: str) -> holdback.Gate | holdback.Ledger:
    """An error in the application's own code is left to show its traceback."""
    module, _, name = target.partition(":")
    if not all(part.isidentifier() for part in [*module.split("."), *name.split(".")]):
        raise InvalidInput(f"write {target!r} as MODULE:NAME, such as shop.payments:gate")
    try:
        imported = importlib.import_module(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        raise InvalidInput(f"there is no module {module} here, or on Python's path") from None
    try:
        found: object = functools.reduce(getattr, name.split("."), imported)
    except AttributeError:
        raise InvalidInput(f"the module {module} has no {name}") from None
    found = _result_of(found)
    if isinstance(found, holdback.sync.Gate):
        return found._async
    if not isinstance(found, holdback.Gate | holdback.Ledger):
        raise InvalidInput(f"{target} gives a {type(found).__name__}, and not a gate or a ledger")
    return found


def _result_of(found: object) -> object:
    """A function may connect to suppliers, so that the worker has their credentials."""
    made = found() if inspect.isroutine(found) else found
    return wait_for(made) if inspect.iscoroutine(made) else made
