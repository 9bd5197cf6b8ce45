"""The `holdback` command.

`parser` declares every subcommand and names the function that runs it, which gives the exit code.
These modules parse and print. The rules, and all that touches a store, are the engine's.
"""

import asyncio
import contextlib
import importlib
import inspect
import io
import os
import sys
from collections.abc import Sequence

from holdback._cli.output import BAD_INPUT, FINDING, print_json, warn
from holdback._cli.parser import build
from holdback._cli.store import StoreFailure
from holdback._errors import HoldbackError, InvalidInput, TooLarge

# What a shell reports for a program that SIGINT or SIGPIPE ended.
_INTERRUPTED = 130
_PIPE_CLOSED = 141


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    args = build().parse_args(argv)
    module, _, name = args.run.partition(":")
    command = getattr(importlib.import_module(f"{__name__}.{module}"), name)
    try:
        code = asyncio.run(command(args)) if inspect.iscoroutinefunction(command) else command(args)
        sys.stdout.flush()
    except (HoldbackError, StoreFailure) as error:
        warn(str(error))
        if args.json:
            print_json({"error": error.code, "message": str(error)})
        return BAD_INPUT if isinstance(error, InvalidInput | TooLarge | StoreFailure) else FINDING
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes once more on its way out.
        with contextlib.suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    return int(code)
